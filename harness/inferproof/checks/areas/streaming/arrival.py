"""Short and long streams of one prompt, to see when their first tokens come."""

from typing import Any

from inferproof.checks.areas.streaming.content import is_slow, streamed_deliveries
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.rule import Broken, Judgement
from inferproof.rules.streaming.arrival import PAIRS_IN_PROOF, incremental
from inferproof.wire.exchange import Exchange

_SHORT_CAP, _SLOW_CAP, _USUAL_CAP, _FAST_CAP = 2, 32, 96, 288


@check([incremental])
def stream_arrival(probe: Probe) -> None:
    """Compare the wait for the first token of short and long answers."""
    cap = _SLOW_CAP if is_slow(probe) else _USUAL_CAP
    # Matching stop sequences is a common reason to hold a stream back.
    options = [{}, {"stop": ["@@never@@"]}]
    for mode, row in probe.crossed(delivery=streamed_deliveries(probe), n=[1], parts=[False], fields=options):
        if isinstance(_time_pairs(probe, mode, cap, row["fields"]), Broken):
            return
    raise Inconclusive("The answers came too fast, or too unevenly, to tell whether they were held back.")


def _time_pairs(probe: Probe, mode: Mode, cap: int, fields: dict[str, Any]) -> Judgement:
    exchanges: list[Exchange] = []
    short_cap = _SHORT_CAP
    for _ in range(PAIRS_IN_PROOF + 1):
        short = probe.send(probe.request(LONG_ANSWER, mode, cap=short_cap, **fields))
        if not short.answered:
            return None
        if not short.reply.token_times_s:
            short_cap = probe.room_for(2 * _SHORT_CAP)  # the model thinks unseen, or its first tokens show nothing
            continue
        long = probe.send(probe.request(LONG_ANSWER, mode, cap=short_cap + cap, **fields))
        exchanges += [short, long]
        if verdict := probe.judge(incremental, *exchanges):
            return verdict
        if cap < _FAST_CAP and long.ended_s < 0.04 and long.reply.finish_reason == "length":
            cap, exchanges = _FAST_CAP, []
    return None
