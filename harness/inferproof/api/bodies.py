"""Telling from a request's body alone which route it is written for."""

from inferproof.api.prompt import Json
from inferproof.api.route import Route
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from inferproof.api.values import as_dict, dicts

_MESSAGES_FIELDS = {"system", "stop_sequences", "output_config", "anthropic_version", "mcp_servers"}
_MESSAGES_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")


def route_of_body(body: Json) -> Route | None:
    """Chat, where a body is legal on both chat and messages."""
    if "messages" in body:
        return MESSAGES if _is_anthropic(body) else CHAT
    if "input" in body or "previous_response_id" in body or isinstance(body.get("prompt"), dict):
        return RESPONSES
    return COMPLETIONS if "prompt" in body else None


def _is_anthropic(body: Json) -> bool:
    messages, tools = dicts(body["messages"]), dicts(body.get("tools"))
    if any("function" in tool for tool in tools) or any(one.get("role") in ("system", "tool") for one in messages):
        return False
    return bool(
        body.keys() & _MESSAGES_FIELDS
        or any("name" in tool for tool in tools)
        or "budget_tokens" in as_dict(body.get("thinking"))
        or any(block.get("type") in _MESSAGES_BLOCKS for one in messages for block in dicts(one.get("content")))
    )
