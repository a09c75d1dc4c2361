"""What a request offers and demands, and the calls in a chat reply as they were sent."""

from collections import defaultdict
from typing import Any

from inferproof.api.exchange import CHAT, Exchange, Request
from inferproof.api.prompt import ToolCall
from inferproof.api.reply import Choice
from inferproof.api.values import as_dict, as_int, as_list, as_str
from inferproof.rules.json_text import canonical, flaw
from inferproof.rules.outcomes import NATURAL_ENDS
from inferproof.rules.rule import HELD, Broken, Judgement, shown

Json = dict[str, Any]
_ENDS = (*NATURAL_ENDS, "tool_calls")


def with_tools(exchange: Exchange) -> bool:
    request = exchange.request
    return request.path == CHAT and request.legal and bool(request.json.get("tools")) and exchange.ok


def _by_name(tools: Any) -> dict[str, Json]:
    """Chat nests a definition under `function`; Responses does not."""
    definitions = (as_dict(tool.get("function", tool)) for tool in map(as_dict, as_list(tools)))
    return {as_str(one.get("name")): one for one in definitions}


def functions(request: Request) -> dict[str, Json]:
    return _by_name(request.json.get("tools"))


def forced_name(request: Request) -> str:
    choice = as_dict(request.json.get("tool_choice"))
    return as_str(as_dict(choice.get("function", choice)).get("name"))


def _allowed_tools(request: Request) -> Json:
    """Chat nests the mode and the list under `allowed_tools`; Responses does not."""
    choice = as_dict(request.json.get("tool_choice"))
    return as_dict(choice.get("allowed_tools", choice))


def must_call(request: Request) -> bool:
    modes = (request.json.get("tool_choice"), _allowed_tools(request).get("mode"))
    return "required" in modes or bool(forced_name(request))


def finished(exchange: Exchange) -> list[Choice]:
    """The choices that the model itself ended."""
    if exchange.request.stops or not exchange.ok:
        return []
    return [one for one in exchange.reply.choices if one.finish_reason in _ENDS and not one.refusal]


def told(choice: Choice) -> str:
    """Its text and calls, in the same words however the arguments are spaced or escaped."""
    calls = ", ".join(f"{call.name}({canonical(call.arguments)})" for call in choice.tool_calls)
    text = f"the text {shown(choice.text.strip())}, " if choice.text.strip() else ""
    return text + (calls or "no call")


def strict_schema(request: Request, call: ToolCall) -> Json | None:
    function = functions(request).get(call.name, {})
    return (as_dict(function.get("parameters")) or {"type": "object"}) if function.get("strict") is True else None


def sent_calls(exchange: Exchange) -> dict[int, list[Any]]:
    """For each choice, its calls or their fragments, unrepaired."""
    sent: dict[int, list[Any]] = defaultdict(list)
    reply = exchange.reply
    for body in reply.chunks if reply.streamed else [as_dict(reply.json)]:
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


def judge_choice(exchange: Exchange) -> Judgement:
    request = exchange.request
    if request.json.get("tool_choice") == "none":
        names = [call.name for choice in exchange.reply.choices for call in choice.tool_calls]
        return Broken("no call, as tool_choice is 'none'", f"a call of {shown(names[0])}") if names else None
    if not must_call(request):
        return None
    forced, offered = forced_name(request), functions(request)
    named = [forced] if forced else list(_by_name(_allowed_tools(request).get("tools")))
    expected = f"a call of {named[0]!r}, which tool_choice names" if named else "a call, as tool_choice is 'required'"
    # Only a strict definition keeps a model from making a name up.
    closed = bool(named) or all(function.get("strict") for function in offered.values())
    choices = finished(exchange)
    for choice in choices:
        if not choice.tool_calls:
            return Broken(expected, f"no call, and the text {shown(choice.text)}")
        for call in choice.tool_calls:
            if closed and call.name not in (named or offered):
                return Broken(expected, f"a call of {shown(call.name)}")
    return HELD if choices else None


def judge_strict_arguments(exchange: Exchange) -> Judgement:
    judgement: Judgement = None
    for call in (call for choice in finished(exchange) for call in choice.tool_calls):
        if schema := strict_schema(exchange.request, call):
            if problem := flaw(call.arguments, schema):
                return Broken(f"arguments that match the strict schema of {call.name!r}", problem)
            judgement = HELD
    return judgement


def takes_one_call(refusal: Exchange) -> bool:
    """Some chat templates take one call a turn, and say so."""
    return refusal.refused and any(sign in refusal.summary().lower() for sign in ("single", "parallel", "only one"))
