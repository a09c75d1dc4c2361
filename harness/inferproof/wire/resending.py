"""Which stored requests may be sent again with the user's key. For any other, `replay` runs the rule's check."""

import json
import re
from typing import Any

from inferproof.api.exchange import Request
from inferproof.api.values import as_list

_STATELESS = {
    "POST": re.compile(r"/(chat/completions|completions|responses|messages(/count_tokens)?|embeddings|moderations)"),
    "GET": re.compile(r"/models(/\w[\w.:@-]*)*", re.ASCII),
}
_HEADERS = re.compile(
    r"(accept|accept-encoding|content-type|anthropic-version): [\w*/;=, .-]+|transfer-encoding: chunked", re.A | re.I
)
# Gateways read other fields as orders: LiteLLM's `api_base` would send the provider's key elsewhere.
_FIELDS = frozenset(
    {
        *("model", "messages", "prompt", "input", "instructions", "system", "stream", "stream_options", "n"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences", "seed", "echo"),
        *("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs"),
        *("top_logprobs", "tools", "tool_choice", "parallel_tool_calls", "response_format", "text", "truncation"),
        *("reasoning", "reasoning_effort", "thinking", "encoding_format", "dimensions", "store"),
    }
)
_POINTS_OUTSIDE = re.compile(
    r"(\w+_)?ur[li]|api_base|file_ids?|vector_store_ids|\$(ref|dynamicRef|id)|previous_response_id"
)


def is_stateless(request: Request) -> bool:
    """It names nothing that the endpoint has stored. What a run stored is gone, and an id could be anyone's."""
    route = _STATELESS.get(request.method)
    stored = "previous_response_id" in request.json or request.json.get("store") is True
    return bool(route and route.fullmatch(request.path)) and not stored


def has_plain_headers(request: Request) -> bool:
    return all(":" not in name and _HEADERS.fullmatch(f"{name}: {value}") for name, value in request.headers)


def is_ordinary(request: Request, extra_body: dict[str, Any]) -> bool:
    """Stateless, with only the headers and fields of a plain call: fit to be sent on a stranger's word."""
    if not is_stateless(request) or not has_plain_headers(request):
        return False
    if request.method == "GET":
        return not request.body
    try:
        whole = json.loads(request.body.decode(), object_pairs_hook=_without_repeats)
        if not isinstance(whole, dict):
            return False
        body = {name: value for name, value in whole.items() if (name, value) not in extra_body.items()}
        return body.keys() <= _FIELDS and _stays_in_the_call(body) and not points_outside(body)
    except (ValueError, RecursionError):
        return False


def points_outside(value: Any) -> bool:
    """It holds an address or a file's id, which the endpoint or a schema validator would fetch."""
    if isinstance(value, dict):
        return any(
            (isinstance(item, str | list) and _POINTS_OUTSIDE.fullmatch(name) and not _is_inline(item))
            or points_outside(item)
            for name, item in value.items()
        )
    return isinstance(value, list) and any(map(points_outside, value))


def _is_inline(address: object) -> bool:
    return isinstance(address, str) and address.startswith(("data:", "#"))


def _stays_in_the_call(body: dict[str, Any]) -> bool:
    """No stored prompt or item, and no tool that the endpoint itself would run."""
    tools, items = as_list(body.get("tools")), as_list(body.get("input"))
    return (
        not body.get("store")
        and not isinstance(body.get("prompt"), dict)
        and all(isinstance(tool, dict) and tool.get("type") in (None, "function", "custom") for tool in tools)
        and not any(isinstance(item, dict) and "id" in item for item in items)
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("parsers differ on which of two equal names counts")
    return dict(pairs)
