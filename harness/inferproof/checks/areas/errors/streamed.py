"""Features in a stream. The other checks take a refusal for a feature that the endpoint lacks."""

from dataclasses import replace
from typing import Any

from inferproof.api.exchange import CHAT, COMPLETIONS, RESPONSES, Exchange, Request
from inferproof.checks.areas.responses import asking
from inferproof.checks.areas.structured_output.schemas import JSON_ANSWER, SIMPLE
from inferproof.checks.areas.tools.offer import CALL_TOKENS
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import streamed_too

_TOOLS: dict[str, Any] = {"tools": [{"type": "function", "function": {"name": "get_time"}}]}
_FEATURES: dict[str, dict[str, dict[str, Any]]] = {
    CHAT: {
        "`n`": {"n": 2},
        "`stop`": {"stop": ["@@"]},
        "`logprobs`": {"logprobs": True, "top_logprobs": 1},
        "`json_object`": {"response_format": {"type": "json_object"}},
        "`json_schema`": {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SIMPLE}}},
        "tools": _TOOLS,
        "a required call": _TOOLS | {"tool_choice": "required"},
        "a named function": _TOOLS | {"tool_choice": _TOOLS["tools"][0]},
        "tools beside `logprobs`": _TOOLS | {"logprobs": True},
    },
    COMPLETIONS: {
        "`n`": {"n": 2},
        "`echo`": {"echo": True},
        "`logprobs`": {"logprobs": 1},
        "a list of prompts": {"prompt": ["One", "Two"]},
    },
    RESPONSES: {
        "tools": {"tools": [asking.tool("get_time")]},
        "`text.format`": {"text": {"format": {"type": "json_schema", "name": "answer", "schema": SIMPLE}}},
    },
}


@check([streamed_too], Phase.COSTLY)  # late, so that a 5xx here does not keep a feature from its own checks
def features_in_a_stream(probe: Probe) -> None:
    """Ask for each feature in a stream, and unstreamed where that is refused."""
    if "stream" not in probe.traits.deliveries:
        raise Unsupported("The endpoint refuses `stream: true`.")
    streaming = Mode(delivery=probe.traits.deliveries[-1]).fields()
    for route in probe.traits.routes:
        for feature, fields in _FEATURES[route].items():
            # A call needs room to end, or the unstreamed request may fail for that.
            cap = CALL_TOKENS if "tool_choice" in fields else 4
            _try(probe, probe.request(JSON_ANSWER, Mode(route), cap=cap, greedy=False), streaming, feature, fields)
    for feature, fields in _FEATURES[RESPONSES].items():
        _try(probe, asking.request(probe, JSON_ANSWER), {"stream": True}, feature, fields)
    raise Unsupported("The endpoint refuses each of the features, streamed or not.")


def _try(probe: Probe, plain: Request, streaming: dict[str, Any], feature: str, fields: dict[str, Any]) -> None:
    def begin(request: Request) -> Exchange:
        """Only the status matters, so the stream is left at once."""
        return probe.send(replace(request.with_fields(**streaming), leave_after_events=1))

    whole = plain.with_fields(**fields)
    streamed, controls = begin(whole), []
    if streamed.status in (400, 422) and (served := probe.send(whole)).ok:
        controls = [served, begin(plain)]
        streamed = begin(whole)  # in case the refusal was a passing one
    probe.judge(streamed_too, streamed, *controls, feature=feature)
