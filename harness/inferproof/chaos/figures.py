"""What a scenario measured: how calls ended, how long they took, and what the upstream saw."""

import statistics
from collections import Counter

from inferproof.api.exchange import Ending
from inferproof.chaos.caller import ObservedCall
from inferproof.chaos.faults.upstream import Stall
from inferproof.chaos.history import History, Step
from inferproof.chaos.invariants import billing, resources
from inferproof.chaos.invariants.delivery import Delivery, delivery, looks_complete
from inferproof.chaos.judging import Judge
from inferproof.chaos.moment import Moment
from inferproof.results.faults import DAMAGED, FaultResult, OfficialClient, Sighting, UpstreamView
from inferproof.vocabulary import Stage
from inferproof.wire.failure import UNKNOWN, failure_stage
from inferproof.wire.timing import NETWORK

_ENDINGS = {
    Ending.NO_CONNECTION: "no connection",
    Ending.BROKEN: "broken connection",
    Ending.TIMEOUT: "no end before the client's timeout",
    Ending.OVERRUN: "a reply without end",
}


def _sighting(call: ObservedCall, step: Step, judge: Judge) -> tuple[str, str | None]:
    exchange, error = call.client, call.client.reply.error
    if judge.whole(call):
        return "whole reply", None
    stage = failure_stage(exchange)
    if step.fault.link == "gateway-engine" and (call.attempts or stage == UNKNOWN):
        # The client can only guess from the status; we know where the engine was when it was struck.
        stage = Stage.DECODE if step.fault.when is Moment.MID_STREAM else Stage.PREFILL
    if error and not exchange.accepted:
        name = error.code if error.code and not error.code.isdigit() else error.type
        return f"HTTP {exchange.status} {name[:60]}".strip(), stage
    if error:
        return "error event in the stream" if exchange.reply.streamed else "error in a 200", stage
    if exchange.ending in _ENDINGS:
        return _ENDINGS[exchange.ending], NETWORK if step.cuts_off_the_client else stage
    if judge.tolerates_cut(call):
        return "cut in an unframed stream, which the profile tolerates", NETWORK
    return DAMAGED if looks_complete(exchange) else "unreadable reply", stage or "gateway"


def _median_ms(seconds: list[float]) -> float | None:
    return round(1000 * statistics.median(seconds), 1) if seconds else None


def _added_s(call: ObservedCall, steady: ObservedCall, step: Step) -> float:
    """A real engine's pace varies by more than most faults add, so where its time is known it is left out."""
    added_s = call.client.ended_s - steady.client.ended_s
    if call.attempts and steady.attempts and not isinstance(step.fault, Stall):
        added_s -= call.attempts[-1].ended_s - steady.attempts[-1].ended_s
    return added_s


def add_figures(result: FaultResult, history: History, judge: Judge) -> None:
    met = [(call, step) for step in history.steps for call in step.calls]
    sightings = Counter(_sighting(call, step, judge) for call, step in met)
    result.client_saw = [Sighting(saw=saw, calls=calls, stage=stage) for (saw, stage), calls in sightings.most_common()]
    result.stage = next((sighting.stage for sighting in result.client_saw if sighting.stage), None)
    failed = [call.client.ended_s for call, _ in met if not judge.whole(call)]
    result.calls, result.error_rate = len(met), round(len(failed) / len(met), 3) if met else None
    result.failed_after_ms = _median_ms(failed)
    steady = {call.client.request.streams: call for call in history.steady}
    result.added_latency_ms = _median_ms(
        [
            _added_s(call, steady[call.client.request.streams], step)
            for call, step in met
            # The time for which a call was held is ours.
            if judge.whole(call) and not step.fault.needs_calls_held and not step.burst
        ]
    )
    if (recovery := history.recovery) and recovery.served_from_s is not None:
        at_once = all(call.client.answered for call in recovery.calls)
        result.recovery_ms = 0.0 if at_once else round(1000 * (recovery.served_from_s - recovery.since_s), 1)


def official_client(step: Step, judge: Judge) -> OfficialClient | None:
    if (seen := step.official) is None:
        return None
    how = delivery(seen.text, step.official_attempts) if step.official_attempts and judge.faithful else None
    damaged = not seen.finished or how in (Delivery.PART, Delivery.SPLICED, Delivery.ALTERED)
    misled = damaged and not (seen.raised or seen.gave_error_event)
    if seen.raised:
        outcome = f"raised {seen.raised}" + (" after some text" if seen.text else "")
    elif seen.gave_error_event:
        outcome = "handed over an error event"
    else:
        outcome = "returned a damaged reply and raised nothing" if misled else "returned the whole reply"
    return OfficialClient(
        version=seen.version, outcome=outcome, attempts=seen.attempts, max_retries=seen.max_retries, misled=misled
    )


def upstream_view(history: History) -> UpstreamView:
    calls = [call for step in history.steps for call in step.calls]
    if history.ledger_window:
        ours = {call.request_id for call in calls}
        billed = [
            row["completion_tokens"]
            for row in history.ledger_window.charges
            if row["request_id"] in ours and not row["free"]
        ]
    else:
        billed = [stated[1] for call in calls if (stated := billing.counts(call.client))]
    left = [call for step in history.steps if step.cuts_off_the_client for call in step.calls]
    stopped = [call for call in left if call.attempts and call.attempts[-1].ending is Ending.LEFT]
    ran_on = [max(after_s, 0) for call in stopped if (after_s := resources.ran_on_s(call.client, call.attempts))]
    return UpstreamView(
        attempts=sum(len(call.attempts) for call in calls),
        amplification=max((len(call.attempts) for call in calls), default=0),
        generated_tokens=sum(billing.generated_tokens(attempt) for call in calls for attempt in call.attempts),
        billed_tokens=sum(billed),
        stopped_after_ms=round(1000 * max(ran_on), 1) if ran_on else None,
    )
