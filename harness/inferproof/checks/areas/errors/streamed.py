"""Features in a stream. The other checks take a refusal for a feature that the endpoint lacks."""

from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Forced, Format, Prompt, Tool
from inferproof.api.route import Route
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.areas.structured_output.schemas import JSON_ANSWER, SIMPLE
from inferproof.checks.areas.tools.offer import CALL_TOKENS
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.checks.strategies.schemas import closed
from inferproof.rules.errors.requests import streamed_too

Features = dict[str, dict[str, Any]]
_TOOLS: dict[str, Any] = {"tools": [Tool("get_time", closed())]}
_FEATURES: Features = {
    "`n`": {"n": 2},
    "stop sequences": {"stops": ["@@"]},
    "`logprobs`": {"logprobs": 1},
    "a JSON schema": {"format": Format(SIMPLE)},
    "tools": _TOOLS,
    "a required call": _TOOLS | {"tool_choice": "required"},
}
_RARER_FEATURES: Features = {
    "JSON mode": {"format": Format()},
    "a named function": _TOOLS | {"tool_choice": Forced("get_time")},
    "tools beside `logprobs`": _TOOLS | {"logprobs": 0},
}
_OWN_FIELDS: dict[Route, Features] = {
    COMPLETIONS: {"`echo`": {"extra": {"echo": True}}, "a list of prompts": {"extra": {"prompt": ["A", "B"]}}}
}


# Late, so that a 5xx here does not keep a feature from its own checks.
@check([streamed_too], Phase.COSTLY, each_route=True)
def features_in_a_stream(probe: Probe) -> None:
    """Ask for each feature in a stream, and unstreamed where that is refused."""
    probe.require_streams()
    features = _FEATURES | (_RARER_FEATURES if probe.deep else {}) | _OWN_FIELDS.get(probe.route, {})
    for feature, options in features.items():
        if probe.route.expresses(Prompt(cap=1, **options)):
            _try(probe, feature, options)
    raise Unsupported("The endpoint refuses each of the features, streamed or not.")


def _try(probe: Probe, feature: str, options: dict[str, Any]) -> None:
    streaming = probe.fullest_mode
    cap = CALL_TOKENS if "tool_choice" in options else 4  # a call needs room to end, or it may fail for that

    def begin(request: Request) -> Exchange:
        """Only the status matters, so the stream is left at once."""
        return probe.send(replace(request, leave_after_events=1))

    streamed, controls = begin(probe.build(JSON_ANSWER, streaming, cap=cap, greedy=False, **options)), []
    if streamed.status in (400, 422) and (served := probe.ask(JSON_ANSWER, cap=cap, greedy=False, **options)).ok:
        controls = [served, begin(probe.build(JSON_ANSWER, streaming, cap=cap, greedy=False))]
        streamed = begin(streamed.request)  # in case the refusal was a passing one
    probe.judge(streamed_too, streamed, *controls, feature=feature)
