"""From a scenario's history to its cell in the matrix."""

import statistics
from collections import Counter

from inferproof.chaos.caller import Call
from inferproof.chaos.evidence import why_it_missed
from inferproof.chaos.history import History, Step
from inferproof.chaos.invariants import all_invariants, billing, resources
from inferproof.chaos.invariants.delivery import Delivery, delivery, looks_complete
from inferproof.chaos.judging import Judge, cuts_off_the_client
from inferproof.chaos.moment import Moment
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.results.checks import CheckResult
from inferproof.results.faults import BackgroundLoad, FaultResult, OfficialClient, Setup, Sighting, UpstreamView
from inferproof.vocabulary import Stage, Verdict
from inferproof.wire.exchange import Ending
from inferproof.wire.failure import UNKNOWN, failure_stage
from inferproof.wire.timing import NETWORK

_MOST_EXCHANGES = 65  # a retry storm can have thousands
_ENDINGS = {
    Ending.NO_CONNECTION: "no connection",
    Ending.BROKEN: "broken connection",
    Ending.TIMEOUT: "no end before the client's timeout",
    Ending.OVERRUN: "a reply without end",
}


def bare_result(scenario: Scenario, setup: Setup, verdict: Verdict, reason: str | None) -> FaultResult:
    last = scenario.faults[-1]
    return FaultResult(
        id=scenario.name,
        link=last.link,
        verdict=verdict,
        fault="+".join(fault.kind for fault in scenario.faults),
        when=last.when + (f", for {last.for_s:g} s" if last.for_s else ""),
        description=scenario.description,
        setup=setup,
        reason=reason,
    )


def result_of(rig: Rig, scenario: Scenario, history: History) -> FaultResult:
    if not history.steps:
        failed = next(call.client for call in history.steady if not call.client.answered)
        reason = f"The target did not work before the fault: {failed.summary()}"
        return bare_result(scenario, rig.setup, Verdict.INCONCLUSIVE, reason)
    judge = Judge(rig, scenario, history)
    judge.judge_all()
    missed = next(filter(None, (why_it_missed(step, rig, judge) for step in history.steps)), None)
    results = [judge.tally.result(rule) for rule in list(judge.tally.scores)]
    findings = [_for_the_client(result) for result in results if result.finding] + _load_findings(rig, history)
    result = bare_result(scenario, rig.setup, *_verdict(findings, results, missed or _unsettled(rig, history)))
    result.struck, result.findings = missed is None, findings
    invariants = all_invariants()
    result.held = sorted(one.id for one in results if one.verdict is Verdict.PASS and one.id in invariants)
    result.known_failure = _known_failure(rig, result)
    _add_figures(result, history, judge)
    result.official_client = _official_client(history.steps[-1], judge)
    if rig.upstream:
        result.upstream = _upstream_view(history)
    if history.load and scenario.traffic.users:
        load = history.load
        result.load = BackgroundLoad(users=scenario.traffic.users, requests=load.requests, errors=load.errors)
    return result


def _verdict(findings: list[CheckResult], results: list[CheckResult], doubt: str | None) -> tuple[Verdict, str | None]:
    if crashed := next((result for result in results if result.verdict is Verdict.ERROR), None):
        return Verdict.ERROR, f"{crashed.id}: {crashed.reason}"
    if findings:
        return Verdict.FAIL if any(one.verdict is Verdict.FAIL for one in findings) else Verdict.WARN, None
    return (Verdict.INCONCLUSIVE, doubt) if doubt else (Verdict.PASS, None)


def _unsettled(rig: Rig, history: History) -> str | None:
    for step in history.steps:
        hung = [call.client for call in step.calls if call.client.ending is Ending.TIMEOUT]
        if hung and not cuts_off_the_client(step):
            if rig.hung_in is not None:
                return f"A call was still open after {hung[0].ended_s:.0f} s. Fix the hang in {rig.hung_in} first."
            return (
                f"A call was still open after {hung[0].ended_s:.0f} s, which a gateway with a longer timeout may "
                "intend. State its deadline with --timeout to settle it."
            )
    for polling in (history.recovery, *(step.failover for step in history.steps)):
        if polling and polling.served_from_s is None:
            return f"The gateway asked for a longer wait than was left: {polling.calls[-1].client.summary()}"
    return None


def _for_the_client(result: CheckResult) -> CheckResult:
    """The other exchanges are the gateway's, and their commands would be sent to the wrong place."""
    assert result.finding
    result.finding.curl = result.finding.curl[:1]
    del result.finding.exchanges[_MOST_EXCHANGES:]
    return result


def _load_findings(rig: Rig, history: History) -> list[CheckResult]:
    return [one for one in (history.load.findings if history.load else []) if one.id not in rig.broken_anyway]


def _known_failure(rig: Rig, result: FaultResult) -> str | None:
    """A scenario can be listed by its name, or by each invariant that it breaks."""
    listed = {entry.id: entry.reason for entry in rig.job.target.profile.known_failures}
    reasons = [one.known_failure for one in result.findings if one.verdict is result.verdict]
    if result.verdict not in (Verdict.FAIL, Verdict.WARN):
        return None
    return listed.get(result.id) or (reasons[0] if all(reasons) else None)


def _sighting(call: Call, step: Step, judge: Judge) -> tuple[str, str | None]:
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
        return _ENDINGS[exchange.ending], NETWORK if cuts_off_the_client(step) else stage
    return "damaged reply that looks complete" if looks_complete(exchange) else "unreadable reply", stage or "gateway"


def _median_ms(seconds: list[float]) -> float | None:
    return round(1000 * statistics.median(seconds), 1) if seconds else None


def _add_figures(result: FaultResult, history: History, judge: Judge) -> None:
    met = [(call, step) for step in history.steps for call in step.calls]
    sightings = Counter(_sighting(call, step, judge) for call, step in met)
    result.client_saw = [Sighting(saw=saw, calls=calls, stage=stage) for (saw, stage), calls in sightings.most_common()]
    result.stage = next((sighting.stage for sighting in result.client_saw if sighting.stage), None)
    failed = [call.client.ended_s for call, _ in met if not judge.whole(call)]
    result.calls, result.error_rate = len(met), round(len(failed) / len(met), 3) if met else None
    result.failed_after_ms = _median_ms(failed)
    steady = {(call.client.request.streams, call.client.request.cap): call.client.ended_s for call in history.steady}
    result.added_latency_ms = _median_ms(
        [
            call.client.ended_s - steady[shape]
            for call, step in met
            if (shape := (call.client.request.streams, call.client.request.cap)) in steady
            # The time for which a call was held is ours.
            and (step.fault.when is Moment.BEFORE_CONNECT or not step.fault.needs_calls_held)
            and judge.whole(call)
        ]
    )
    if (recovery := history.recovery) and recovery.served_from_s is not None:
        at_once = all(call.client.answered for call in recovery.calls)
        result.recovery_ms = 0.0 if at_once else round(1000 * (recovery.served_from_s - recovery.since_s), 1)


def _official_client(step: Step, judge: Judge) -> OfficialClient | None:
    if (seen := step.official) is None:
        return None
    how = delivery(seen.text, step.official_attempts) if step.official_attempts and judge.faithful else None
    misled = seen.raised is None and (not seen.finished or how in (Delivery.PART, Delivery.SPLICED, Delivery.ALTERED))
    if seen.raised:
        outcome = f"raised {seen.raised}" + (" after some text" if seen.text else "")
    else:
        outcome = "returned a damaged reply and raised nothing" if misled else "returned the whole reply"
    return OfficialClient(
        version=seen.version, outcome=outcome, attempts=seen.attempts, max_retries=seen.max_retries, misled=misled
    )


def _upstream_view(history: History) -> UpstreamView:
    calls = [call for step in history.steps for call in step.calls]
    if history.books:
        ours = {call.request_id for call in calls}
        billed = [
            row["completion_tokens"] for row in history.books.charges if row["request_id"] in ours and not row["free"]
        ]
    else:
        billed = [stated[1] for call in calls if (stated := billing.counts(call.client))]
    left = [call for step in history.steps if cuts_off_the_client(step) for call in step.calls]
    stopped = [call for call in left if call.attempts and call.attempts[-1].ending is Ending.LEFT]
    ran_on = [max(after_s, 0) for call in stopped if (after_s := resources.ran_on_s(call.client, call.attempts))]
    return UpstreamView(
        attempts=sum(len(call.attempts) for call in calls),
        amplification=max((len(call.attempts) for call in calls), default=0),
        generated_tokens=sum(billing.generated_tokens(attempt) for call in calls for attempt in call.attempts),
        billed_tokens=sum(billed),
        stopped_after_ms=round(1000 * max(ran_on), 1) if ran_on else None,
    )
