"""Short and long streams of one prompt, to see when their first tokens come."""

from itertools import cycle
from typing import Any

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, Format, Tool
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.strategies.schemas import closed
from inferproof.rules.rule import Broken, Judgement
from inferproof.rules.streaming.arrival import PAIRS_IN_PROOF, incremental

_SHORT_CAP, _FIRST_CAP, _LARGEST_CAP = 2, 40, 360
_IDLE_TOOL = Tool("get_time", {"type": "object", "properties": {}})
_NUMBERS = closed(numbers={"type": "array", "items": {"type": "integer"}, "minItems": 60})
# A stream is often held back to match stop sequences, to look for a tool call in the text, or to validate JSON.
_REASONS_TO_HOLD: dict[Feature, dict[str, Any]] = {
    Feature.STOPS: {"stops": ["@@never@@"]},
    Feature.TOOLS: {"tools": [_IDLE_TOOL]},
    Feature.JSON_SCHEMA: {"format": Format(_NUMBERS, "numbers")},
}
_TELLING_S = 0.15  # how much longer the long answer should take, for a delay to stand out


@check([incremental], each_route=True, alone=True)
def stream_arrival(probe: Probe) -> None:
    """Compare the wait for the first token of short and long answers."""
    probe.require_streams()
    pairs, modes = _Pairs(probe), probe.delivery_modes()[1:]
    reasons = [options for feature, options in _REASONS_TO_HOLD.items() if probe.has(feature)]
    verdicts = []
    for options, mode in zip(reasons, cycle(modes[::-1])):
        verdicts.append(pairs.judge(mode, options))
        if isinstance(verdicts[-1], Broken):
            return
    # A stream that flows in spite of those flows without them too, unless it takes another path.
    for mode in modes if probe.deep or not any(verdicts) else ():
        if isinstance(pairs.judge(mode, {}), Broken):
            return
    raise Inconclusive("The answers came too fast, or too unevenly, to tell whether they were held back.")


class _Pairs:
    """Its caps grow to suit the endpoint's pace."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._short_cap, self._extra_cap = probe, _SHORT_CAP, _FIRST_CAP

    def judge(self, mode: Mode, options: dict[str, Any]) -> Judgement:
        probe = self._probe
        exchanges: list[Exchange] = []
        for _ in range(PAIRS_IN_PROOF + 3):
            short = probe.ask(LONG_ANSWER, mode, cap=self._short_cap, **options)
            if not short.answered or len(exchanges) > 2 * PAIRS_IN_PROOF:
                return None
            if not short.reply.token_times_s:  # the model thinks unseen, or its first tokens show nothing
                self._short_cap = probe.room_for(2 * _SHORT_CAP)
                continue
            long = probe.ask(LONG_ANSWER, mode, cap=(short.request.cap or 0) + self._extra_cap, **options)
            if any(choice.tool_calls for choice in long.reply.choices):
                return None  # a call may rightly come in one piece
            exchanges += [short, long]
            if verdict := probe.judge(incremental, *exchanges):
                return verdict
            too_quick = long.ended_s - short.ended_s < _TELLING_S and long.reply.finish_reason == "length"
            if too_quick and self._extra_cap < _LARGEST_CAP:
                self._extra_cap, exchanges = self._extra_cap * 3, []
        return None
