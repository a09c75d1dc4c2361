"""What a request offers and demands, and the calls in a chat reply as they were sent."""

import re
from collections import defaultdict
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Forced, Json, Tool, ToolCall
from inferproof.api.reply import Choice
from inferproof.api.values import as_dict, as_int, as_list, dicts
from inferproof.rules.json_text import canonical
from inferproof.rules.outcomes import NATURAL_ENDS
from inferproof.rules.rule import shown

_ENDS = (*NATURAL_ENDS, "tool_calls")
_OTHER_CALL = re.compile(rb'"type": ?"(?!function_call")\w+_(call|tool_use|approval_request)"')


def with_tools(exchange: Exchange) -> bool:
    return exchange.request.legal and bool(exchange.request.prompt.tools) and exchange.ok


def offers_tools(request: Request) -> bool:
    """Of any kind: also an MCP server, tools that an input item adds, and those of a stored prompt."""
    body = request.json
    added = any("tools" in item for item in dicts(body.get("input")) + dicts(body.get("messages")))
    stored = isinstance(body.get("prompt"), dict) or any(map(body.get, ("previous_response_id", "conversation")))
    return added or stored or any(map(body.get, ("tools", "functions", "mcp_servers", "web_search_options")))


def only_functions(request: Request) -> bool:
    """A hosted, custom or added tool is used in forms of its own, which a Reply does not show as calls."""
    body, functions_read = request.json, len(request.prompt.tools)
    return len(as_list(body.get("tools"))) == functions_read and not offers_tools(request.without("tools"))


def calls_other_tools(exchange: Exchange) -> bool:
    return not only_functions(exchange.request) and _OTHER_CALL.search(exchange.body) is not None


def functions(request: Request) -> dict[str, Tool]:
    return {tool.name: tool for tool in request.prompt.tools}


def forced_name(request: Request) -> str:
    choice = request.prompt.tool_choice
    return choice.name if isinstance(choice, Forced) else ""


def allowed_tools(request: Request) -> Json:
    """Chat nests the mode and the list under `allowed_tools`; Responses does not."""
    choice = as_dict(request.json.get("tool_choice"))
    return as_dict(choice.get("allowed_tools", choice))


def must_call(request: Request) -> bool:
    return "required" in (request.prompt.tool_choice, allowed_tools(request).get("mode")) or bool(forced_name(request))


def finished(exchange: Exchange) -> list[Choice]:
    """The choices that the model itself ended."""
    if exchange.request.stops or not exchange.ok:
        return []
    return [one for one in exchange.reply.choices if one.finish_reason in _ENDS and not one.refusal]


def describe(choice: Choice) -> str:
    """Its text and calls, in the same words however the arguments are spaced or escaped."""
    calls = ", ".join(f"{call.name}({canonical(call.arguments)})" for call in choice.tool_calls)
    text = f"the text {shown(choice.text.strip())}, " if choice.text.strip() else ""
    return text + (calls or "no call")


def strict_schema(request: Request, call: ToolCall) -> Json | None:
    function = functions(request).get(call.name)
    return function.parameters or {"type": "object"} if function and function.strict else None


def sent_calls(exchange: Exchange) -> dict[int, list[Any]]:
    """For each choice, its calls or their fragments, unrepaired."""
    sent: dict[int, list[Any]] = defaultdict(list)
    reply = exchange.reply
    for body in reply.bodies:
        for position, choice in enumerate(map(as_dict, as_list(body.get("choices")))):
            calls = as_dict(choice.get("delta") or choice.get("message")).get("tool_calls")
            if calls:
                index = (as_int(choice.get("index")) or 0) if reply.streamed else position
                sent[index] += calls if isinstance(calls, list) else [[calls]]
    return sent


def by_index(fragments: list[Any]) -> list[list[Json]]:
    calls: dict[int | None, list[Json]] = defaultdict(list)
    for fragment in map(as_dict, fragments):
        calls[as_int(fragment.get("index"))].append(fragment)
    return list(calls.values())


def takes_one_call(refusal: Exchange) -> bool:
    """Some chat templates take one call a turn, and say so."""
    return refusal.refused and any(sign in refusal.summary().lower() for sign in ("single", "parallel", "only one"))
