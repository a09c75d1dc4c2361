"""Features in a stream. The other checks take a refusal for a feature that the endpoint lacks."""

from dataclasses import replace
from typing import Any

from inferproof.checks.areas.structured_output.schemas import JSON_ANSWER, SIMPLE, strict_format
from inferproof.checks.areas.tools.offer import CALL_TOKENS, named, tool
from inferproof.checks.check import Unsupported, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import streamed_too
from inferproof.wire.exchange import CHAT, COMPLETIONS, Request

_TOOLS: dict[str, Any] = {"tools": [tool("get_time")]}
_FEATURES: dict[str, dict[str, dict[str, Any]]] = {
    CHAT: {
        "`n`": {"n": 2},
        "`stop`": {"stop": ["@@"]},
        "`logprobs`": {"logprobs": True, "top_logprobs": 1},
        "`json_object`": {"response_format": {"type": "json_object"}},
        "`json_schema`": {"response_format": strict_format(SIMPLE)},
        "tools": _TOOLS,
        "a required call": _TOOLS | {"tool_choice": "required"},
        "a named function": _TOOLS | {"tool_choice": named("get_time")},
        "tools beside `logprobs`": _TOOLS | {"logprobs": True},
    },
    COMPLETIONS: {
        "`n`": {"n": 2},
        "`echo`": {"echo": True},
        "`logprobs`": {"logprobs": 1},
        "a list of prompts": {"prompt": ["One", "Two"]},
    },
}


@check([streamed_too])
def features_in_a_stream(probe: Probe) -> None:
    """Ask for each feature in a stream, and unstreamed where that is refused."""
    if "stream" not in probe.traits.deliveries:
        raise Unsupported("The endpoint refuses `stream: true`.")
    for route in probe.traits.routes:
        for feature, fields in _FEATURES[route].items():
            # A call needs room to end, or the unstreamed request may fail for that.
            cap = CALL_TOKENS if "tool_choice" in fields else 4
            plain = probe.request(JSON_ANSWER, Mode(route), cap=cap, greedy=False)
            whole = plain.with_fields(**fields)
            streamed, controls = probe.send(_begun(probe, whole)), []
            if streamed.refused and (served := probe.send(whole)).ok:
                controls = [served, probe.send(_begun(probe, plain))]
                streamed = probe.send(streamed.request)  # in case the refusal was a passing one
            probe.judge(streamed_too, streamed, *controls, feature=feature)
    raise Unsupported("The endpoint refuses each of the features, streamed or not.")


def _begun(probe: Probe, request: Request) -> Request:
    """Only the status matters, so the stream is left at once."""
    return replace(request.with_fields(**Mode(delivery=probe.traits.deliveries[-1]).fields()), leave_after_events=1)
