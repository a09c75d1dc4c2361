"""Short and long streams of one prompt, to see when their first tokens come."""

from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.streaming.content import streamed_deliveries
from inferproof.checks.areas.structured_output.schemas import closed
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.rule import Broken, Judgement
from inferproof.rules.streaming.arrival import PAIRS_IN_PROOF, incremental

_SHORT_CAP, _FIRST_CAP, _LARGEST_CAP = 2, 40, 360
_IDLE_TOOL = {"type": "function", "function": {"name": "get_time", "parameters": {"type": "object", "properties": {}}}}
_NUMBERS = closed(numbers={"type": "array", "items": {"type": "integer"}, "minItems": 60})
_LONG_JSON = {"type": "json_schema", "json_schema": {"name": "numbers", "strict": True, "schema": _NUMBERS}}
_TELLING_S = 0.15  # how much longer the long answer should take, for a delay to stand out


@check([incremental])
def stream_arrival(probe: Probe) -> None:
    """Compare the wait for the first token of short and long answers."""
    pairs = _Pairs(probe)
    # Matching stop sequences is a common reason to hold a stream back.
    options = [{}, {"stop": ["@@never@@"]}]
    for mode, row in probe.legacy_crossed(delivery=streamed_deliveries(probe), n=[1], parts=[False], fields=options):
        if isinstance(pairs.judge(mode, row["fields"]), Broken):
            return
    # So are parsers that look for a tool call in the text, and validators of JSON.
    for fields in ({"tools": [_IDLE_TOOL]}, {"response_format": _LONG_JSON}):
        if isinstance(pairs.judge(Mode(delivery="stream"), fields), Broken):
            return
    raise Inconclusive("The answers came too fast, or too unevenly, to tell whether they were held back.")


class _Pairs:
    """Its caps grow to suit the endpoint's pace."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._short_cap, self._extra_cap = probe, _SHORT_CAP, _FIRST_CAP

    def judge(self, mode: Mode, fields: dict[str, Any]) -> Judgement:
        probe = self._probe
        exchanges: list[Exchange] = []
        for _ in range(PAIRS_IN_PROOF + 3):
            short = probe.send(probe.request(LONG_ANSWER, mode, cap=self._short_cap, **fields))
            if not short.answered or len(exchanges) > 2 * PAIRS_IN_PROOF:
                return None
            if not short.reply.token_times_s:  # the model thinks unseen, or its first tokens show nothing
                self._short_cap = probe.room_for(2 * _SHORT_CAP)
                continue
            long = probe.send(probe.request(LONG_ANSWER, mode, cap=self._short_cap + self._extra_cap, **fields))
            if any(choice.tool_calls for choice in long.reply.choices):
                return None  # a call may rightly come in one piece
            exchanges += [short, long]
            if verdict := probe.judge(incremental, *exchanges):
                return verdict
            too_quick = long.ended_s - short.ended_s < _TELLING_S and long.reply.finish_reason == "length"
            if too_quick and self._extra_cap < _LARGEST_CAP:
                self._extra_cap, exchanges = self._extra_cap * 3, []
        return None
