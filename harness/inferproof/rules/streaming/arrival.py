"""Whether a stream arrives as it is generated.

Arrival times alone cannot tell a held stream from a fast engine or a client that was busy. The sign of holding is
that the first token of a long answer comes much later than that of a short answer to the same prompt.
"""

from itertools import pairwise

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

PAIRS_IN_PROOF = 4  # noise only adds delay, so the quickest of these is what counts
_NOTICEABLE_S = 0.025
_EVENTS_IN_A_BLOCK = 12


def _first_s(exchange: Exchange) -> float:
    return exchange.reply.token_times_s[0]


def _comes_in_a_block(exchange: Exchange, delay_s: float) -> bool:
    """Much of it arrives at once with its first token, or it is paced only after most of the wait is over."""
    times = exchange.reply.token_times_s
    at_once = sum(at_s - times[0] <= delay_s / 4 for at_s in times)
    return at_once >= _EVENTS_IN_A_BLOCK or times[-1] - times[0] <= delay_s * 1.5


def _stall_s(exchange: Exchange) -> float:
    """A pause that takes nearly all of the stream's time, and that most of its events wait out; else 0."""
    times = exchange.reply.token_times_s
    pause_s, before = max(((later - one, at + 1) for at, (one, later) in enumerate(pairwise(times))), default=(0.0, 0))
    most_wait = len(times) - before >= max(_EVENTS_IN_A_BLOCK, 3 * before)
    return pause_s if most_wait and pause_s > 0.85 * (times[-1] - times[0]) else 0.0


@rule(
    "streaming.incremental",
    SHOULD,
    "A stream arrives as it is generated, not all at once or in large blocks.",
    why="A buffering proxy makes users wait for the whole answer, and lets idle timeouts cut long ones.",
    source=sources.ACCEPTED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def incremental(*exchanges: Exchange) -> Judgement:
    """The evidence is pairs: a stream with a small cap, then the same with a large one."""
    if not all(one.answered and one.reply.token_times_s for one in exchanges):
        return None
    short, long = exchanges[::2], exchanges[1::2]
    delay_s = min(map(_first_s, long)) - min(map(_first_s, short))
    spread_s = max((one.reply.token_times_s[-1] - _first_s(one) for one in long if not _stall_s(one)), default=0)
    if spread_s >= _NOTICEABLE_S / 2 and delay_s <= min(spread_s / 8, _NOTICEABLE_S + spread_s / 32):
        return HELD
    if len(long) >= PAIRS_IN_PROOF and (stall_s := min(map(_stall_s, long))) >= 4 * _NOTICEABLE_S:
        got = f"the first few, then nothing for {stall_s * 1000:.0f} ms or more, then the rest, {len(long)} times"
        return Broken("tokens as they are generated", got, Tolerance.BUFFERED_STREAM)
    waits = sorted(map(_first_s, short))
    sure_delay_s = min(map(_first_s, long)) - waits[len(waits) // 2]
    if len(long) < PAIRS_IN_PROOF or sure_delay_s < max(_NOTICEABLE_S, waits[0] / 2) or any(map(_thinks_unseen, long)):
        return None
    if not all(_comes_in_a_block(one, sure_delay_s) for one in long):
        return None
    return Broken(
        f"the first token after about {waits[0] * 1000:.0f} ms, as for a short answer",
        f"after {min(map(_first_s, long)) * 1000:.0f} ms at best in {len(long)} long answers",
        Tolerance.BUFFERED_STREAM,
    )


def _thinks_unseen(exchange: Exchange) -> bool:
    """With more room, a model may think for longer before its first word."""
    reply = exchange.reply
    return bool(reply.counts.reasoning) and not any(choice.reasoning for choice in reply.choices)
