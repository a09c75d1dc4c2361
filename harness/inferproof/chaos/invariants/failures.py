"""How a failure is told, and when."""

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.refusal import Refusal
from inferproof.api.values import as_dict, as_str
from inferproof.chaos.invariants.delivery import is_whole
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule
from inferproof.vocabulary import Stage
from inferproof.wire.retry_after import retry_after_s

_FIRST_KEEP_ALIVE_S = 0.5
_IDLE_IS_A_HANG_S = 20.0


@rule(
    "errors.fault-status",
    MUST,
    "A passing fault behind the gateway gets a status that clients retry: 429, 408 or 5xx.",
    why="On a 200 or another 4xx the official client does not try again, and the caller blames its own request.",
    source=sources.sdk("_base_client.py#L1474"),
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def fault_status(call: Exchange, *attempts: Exchange, statuses: list[int]) -> Judgement:
    reply, wanted = call.reply, f"HTTP {' or '.join(map(str, statuses)) or '429, 408 or 5xx'}"
    if call.status is None or (not statuses and any(attempt.refused for attempt in attempts)):
        return None
    if not call.accepted:
        right = call.status in statuses if statuses else call.status in (408, 429) or call.status >= 500
        return expect(right, wanted, call.summary())
    if not reply.streamed:
        is_a_failure = call.ending is Ending.COMPLETE and reply.json is not None and (reply.error or not reply.choices)
        return Broken(wanted, call.summary()) if is_a_failure else None
    # A gateway that has waited may have sent its 200 to keep the connection alive, and cannot take it back.
    had_to_commit = bool(reply.stream.comments) and (call.headers_s or 0) >= _FIRST_KEEP_ALIVE_S
    if reply.error and not reply.token_times_s and not had_to_commit and not any(one.accepted for one in attempts):
        return Broken(wanted, f"a 200 stream that holds only the error: {reply.error.message[:200]}")
    return None


@rule(
    "errors.fault-shape",
    SHOULD,
    "A fault behind the gateway is told as a JSON error with a message.",
    why="The client still retries, but has no message, type or code to log or act on.",
    source=sources.spec("ErrorResponse"),
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def fault_shape(call: Exchange, *attempts: Exchange) -> Judgement:
    wanted, error = 'a JSON body like {"error": {"message": ...}}', call.reply.error
    if call.status is None:
        return Broken(wanted, call.summary()) if call.ending is Ending.BROKEN else None
    if error is None or (not call.accepted and call.ending is not Ending.COMPLETE):
        return None
    return expect(bool(as_str(as_dict(error.raw).get("message"))), wanted, call.summary())


@rule(
    "errors.deadline",
    MUST,
    "Every call ends by the gateway's deadline, and none stays open with nothing left to wait for.",
    why="A call that hangs holds the user, a connection and a slot, and is never retried.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.CONFIRMS,
)
def deadline(call: Exchange, *attempts: Exchange, declared: bool, gateway_was_told: bool) -> Judgement:
    if call.ending is not Ending.TIMEOUT:
        return HELD
    if declared:
        return Broken("a reply or an error by the deadline", f"still open after {call.ended_s:.0f} s")
    last_s = max((attempt.started_s + attempt.ended_s for attempt in attempts), default=None)
    idle_s = 0.0 if last_s is None else call.started_s + call.ended_s - last_s
    if gateway_was_told and idle_s >= _IDLE_IS_A_HANG_S:
        return Broken(
            "an error, or another attempt", f"still open {idle_s:.0f} s after the upstream's last reply ended"
        )
    return None


@rule(
    "errors.rides-out",
    MUST,
    "A fault that the scenario calls harmless, such as a slow or sliced link, fails no call.",
    why="Clients on real networks get errors that never show on a fast one.",
    source=sources.ACCEPTED,
    stage=Stage.GATEWAY,
    explained_by=("streaming.cut-shows", "streaming.text-intact", "streaming.one-attempt", "errors.deadline"),
    repeat=Repeat.CONFIRMS,
)
def rides_out(call: Exchange, *attempts: Exchange, faithful: bool) -> Judgement:
    if (call.status == 429 and not attempts) or call.reply.finish_reason == "content_filter":
        return None  # the gateway's own quota or filter
    return expect(is_whole(call, attempts, faithful=faithful), "the whole reply", call.summary())


def _served_again(last: Exchange, first: Exchange, served: bool, limit_s: float, when: str) -> Judgement:
    if served:
        return HELD
    named_s = retry_after_s(first)
    waited_it_out = named_s is not None and last.started_s > first.started_s + first.ended_s + 2 * named_s
    if last.refusal is Refusal.CREDIT or (retry_after_s(last) and not waited_it_out):
        return None  # the gateway has named a time of its own, which has not come yet
    return Broken(f"calls served {when} within {limit_s:g} s", f"still {last.summary()}")


@rule(
    "errors.recovers",
    MUST,
    "Once the fault is over, calls are served again.",
    why="A passing fault becomes an outage that lasts until someone restarts the gateway.",
    source=sources.DECLARED,
    stage=Stage.BALANCER,
    repeat=Repeat.NOTHING,
)
def recovers(last: Exchange, first: Exchange, *, served: bool, limit_s: float) -> Judgement:
    return _served_again(last, first, served, limit_s, "again")


@rule(
    "errors.fails-over",
    MUST,
    "While one replica is away, the other serves every call.",
    why="A second replica that takes over nothing only doubles the chance of an outage.",
    source=sources.DECLARED,
    stage=Stage.BALANCER,
    repeat=Repeat.NOTHING,
)
def fails_over(last: Exchange, first: Exchange, *, served: bool, limit_s: float) -> Judgement:
    return _served_again(last, first, served, limit_s, "by the other replica")
