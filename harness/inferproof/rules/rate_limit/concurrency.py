"""The limit on calls at a time."""

from collections.abc import Sequence
from itertools import pairwise

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rate_limit.history import decided_s, finished_s, limited, served
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.vocabulary import Stage

_PAUSE_S = 0.0005
_PAUSES_TO_COME = 4


def _running(call: Exchange) -> tuple[float, float] | None:
    """When a stream was surely still being generated.

    A busy client reads a finished stream late, but in one go. So this ends while much is still to be waited for.
    """
    times = call.reply.token_times_s
    pauses = [at_s for at_s, next_s in pairwise(times) if next_s - at_s >= _PAUSE_S]
    if not served(call) or len(pauses) <= _PAUSES_TO_COME:
        return None
    return decided_s(call), call.started_s + pauses[min(len(pauses) * 3 // 4, len(pauses) - _PAUSES_TO_COME)]


def most_at_once(history: Sequence[Exchange]) -> int:
    spans = {call: span for call in history if (span := _running(call))}

    def beside(call: Exchange) -> int:
        # A stream holds its slot at its first token; any other call held one at some moment before its reply.
        from_s = decided_s(call) if call in spans else call.started_s
        return sum(start <= from_s and decided_s(call) <= end for one, (start, end) in spans.items() if one is not call)

    return max((1 + beside(call) for call in history if served(call)), default=0)


def _in_the_way(call: Exchange, history: Sequence[Exchange], limit: int) -> list[Exchange]:
    """The calls that held every slot as this one was sent, if a slot that is freed early would have been free."""
    others = [one for one in history if served(one) and one.started_s < call.started_s < finished_s(one)]
    unanswered = sum(call.started_s < decided_s(one) for one in others)
    return others if unanswered < limit <= len(others) else []


def _queued(call: Exchange, others: Sequence[Exchange], limit: int) -> bool:
    """It was answered once a stream had ended, and far later than the streams were: not just slowly."""
    holders = [one for one in others if (span := _running(one)) and call.started_s < span[1]]
    if not served(call) or len(holders) < limit:
        return False
    first_end_s = min(one.started_s + one.reply.token_times_s[-1] for one in holders)
    usual_s = max(one.reply.token_times_s[0] for one in holders)
    return decided_s(call) > max(first_end_s, call.started_s + 2 * usual_s)


@rule(
    "rate-limit.concurrency",
    MUST,
    "No more calls run at once than the declared limit allows. A stream holds its slot until it ends.",
    why="Long streams are what fills an engine, so a slot that is freed early protects nothing.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def concurrency(*history: Exchange, limit: int) -> Judgement:
    most = most_at_once(history)
    if most > limit:
        return Broken(f"at most {limit} calls at a time", f"{most} being answered at the same moment")
    intruders = {call: others for call in history if (others := _in_the_way(call, history, limit))}
    held_back = [limited(call) or _queued(call, others, limit) for call, others in intruders.items()]
    return HELD if held_back and all(held_back) else None


@rule(
    "rate-limit.slots-freed",
    SHOULD,
    "A call gives its slot back however it ends: answered, rejected, or abandoned by its client.",
    why="Leaked slots add up until the key is refused with nothing running.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def slots_freed(*history: Exchange, limit: int, last: int) -> Judgement:
    """After calls that ended badly, and a long rest, the `last` calls were sent at once."""
    wave, endings = history[-last:], history[:-last]
    if sum(map(served, wave)) >= limit:
        return HELD if most_at_once(wave) >= limit or any(map(limited, wave)) else None
    # A burst may be refused for other reasons, so only a lone call proves a leak.
    if len(wave) > 1:
        return None
    if limited(wave[0]):
        count = sum(not limited(call) for call in endings)
        return Broken(
            f"a lone call served, long after {count} calls were abandoned or rejected",
            f"with nothing else running, {wave[0].summary()}",
        )
    return HELD if served(wave[0]) else None
