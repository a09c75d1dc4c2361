"""What a call held is given back, and limits keep holding."""

from collections.abc import Sequence

from inferproof.api.exchange import Ending, Exchange
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule
from inferproof.vocabulary import Stage
from inferproof.wire.quota import Quota

_WRITES_TO_NOTICE = 5  # a closed connection may show only when the gateway writes to it
_WHY_STOP = "The engine works, and the customer pays, for text that nobody will read."


def ran_on_s(call: Exchange, attempts: Sequence[Exchange]) -> float | None:
    """How long the last attempt outlived a client that was cut off; None if the client was not."""
    if call.ending is Ending.COMPLETE or not attempts:
        return None
    return max(attempt.started_s + attempt.ended_s for attempt in attempts) - (call.started_s + call.ended_s)


def _stopped(call: Exchange, attempts: Sequence[Exchange], within_s: float) -> Judgement:
    after_s = ran_on_s(call, attempts)
    if after_s is None:
        return None
    last = attempts[-1]
    if after_s <= within_s:
        return HELD if last.ending is Ending.LEFT else None
    left_s = call.started_s + call.ended_s - last.started_s
    later_writes = sum(at_s > left_s for at_s, _ in last.reads)
    if call.request.streams and last.request.streams and later_writes < _WRITES_TO_NOTICE:
        return None
    return Broken(f"the upstream call closed within {within_s:g} s", f"still generating {after_s:.1f} s later")


@rule(
    "streaming.stops-when-left",
    MUST,
    "When a client leaves a stream, the gateway ends the generation.",
    why=_WHY_STOP,
    source=sources.sdk("_streaming.py#L161"),
    stage=Stage.GATEWAY,
    repeat=Repeat.CONFIRMS,
)
def stops_when_left(call: Exchange, *attempts: Exchange, within_s: float) -> Judgement:
    return _stopped(call, attempts, within_s) if call.request.streams else None


@rule(
    "usage.stops-when-left",
    SHOULD,
    "When a client leaves an unstreamed call, the gateway ends the generation.",
    why=_WHY_STOP,
    source=sources.sdk("_base_client.py#L1474"),
    stage=Stage.GATEWAY,
    repeat=Repeat.CONFIRMS,
)
def stops_unstreamed(call: Exchange, *attempts: Exchange, within_s: float) -> Judgement:
    return None if call.request.streams else _stopped(call, attempts, within_s)


@rule(
    "rate-limit.slots-return",
    MUST,
    "After a fault, the gateway lets as many calls through at once as before.",
    why="Each fault takes a slot for good, until an idle gateway refuses every call.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def slots_return(call: Exchange, *, before: int, counts: list[int]) -> Judgement:
    if counts[-1] >= before:
        return HELD
    # A count that varies, or is zero, comes from a limit on the rate or from a circuit breaker.
    if len(counts) < 3 or len(set(counts[-3:])) > 1 or not counts[-1]:
        return None
    return Broken(f"{before} calls at once, as before the fault", f"{counts[-1]}, in {len(counts)} counts")


@rule(
    "rate-limit.quota-returns",
    MUST,
    "A call that met a fault keeps no more of the token quota than it used.",
    why="An outage eats the quota, and the retries that follow it are refused.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.CONFIRMS,
)
def quota_returns(before: Exchange, after: Exchange, *, used: int) -> Judgement:
    first, second = Quota.of(before, "tokens").remaining, Quota.of(after, "tokens").remaining
    if first is None or second is None:
        return None
    return expect(first - second <= used, f"at most {used} tokens taken, as the ledger shows", f"{first - second}")


@rule(
    "rate-limit.holds-under-fault",
    MUST,
    "A key's limit on requests holds during a fault, also while the limiter's store is away.",
    why="Whoever can wait for an outage, or cause one, has no limit.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def holds_under_fault(*calls: Exchange, limit: int, window_s: float) -> Judgement:
    if len(calls) <= limit:
        return None
    served = [call for call in calls if call.accepted and not call.reply.error]
    span_s = max((call.started_s + (call.headers_s or 0) for call in served), default=0) - calls[0].started_s
    # A token bucket refills while the calls are made.
    allowed = limit + int(max(span_s, 0) / window_s * limit)
    if allowed >= len(calls):
        return None
    return expect(len(served) <= allowed, f"at most {allowed} of {len(calls)} calls served", f"{len(served)} served")


@rule(
    "rate-limit.no-silent-queue",
    SHOULD,
    "While the upstream takes more calls, each call is passed on or refused, not left to wait in silence.",
    why="A full connection pool adds waits that neither side can see, and the engine stays half idle.",
    source=sources.ACCEPTED,
    stage=Stage.ROUTER,
    repeat=Repeat.CONFIRMS,
)
def no_silent_queue(call: Exchange, *, sent: int, admitted: int, unanswered: int, waited_s: float) -> Judgement:
    got = f"{admitted} reached the upstream, and {unanswered} had no answer after {waited_s:g} s"
    return expect(not unanswered, f"each of {sent} calls passed on or refused", got)
