"""Defects in how tools, their results and the parameters that steer them are read."""

import re

import orjson

from inferproof_planted import CHAT, RESPONSES, Call, Json, Reply, defect, having
from inferproof_planted.bodies import objects_in
from inferproof_planted.events import parse_object
from inferproof_planted.tool_calls import calls_of, functions_in


def _results(call: Call) -> list[Json]:
    return [message for message in call.messages if message.get("role") == "tool"]


def _turns_with_calls(call: Call) -> list[Json]:
    return [message for message in call.messages if message.get("tool_calls")]


@defect.request("tools.choice", on=having("tools"))
def required_is_auto(call: Call) -> None:
    """tool_choice: required is treated as auto."""
    if call.body.get("tool_choice") == "required":
        call.body["tool_choice"] = "auto"


@defect.request("tools.choice", on=having("tools"))
def none_ignored_in_streams(call: Call) -> None:
    """tool_choice: none has no effect on a stream."""
    if call.streamed and call.body.get("tool_choice") == "none":
        del call.body["tool_choice"]


@defect.request("tools.choice", on=having("tools"))
def named_choice_takes_first_tool(call: Call) -> None:
    """Whichever function tool_choice names, the first is called."""
    if isinstance(call.body.get("tool_choice"), dict) and functions_in(call.body):
        call.body["tool_choice"] = {"type": "function", "function": {"name": functions_in(call.body)[0].get("name")}}


@defect.request("tools.choice", on=having("tools"))
def tools_ignored(call: Call) -> None:
    """Tools are accepted and dropped."""
    for name in ("tools", "tool_choice", "parallel_tool_calls"):
        call.body.pop(name, None)


@defect.request("tools.strict-arguments", on=having("tools"))
def strict_not_enforced(call: Call) -> None:
    """A strict function's enums are not enforced."""
    for function in functions_in(call.body):
        if function.get("strict") and isinstance(function.get("parameters"), dict):
            for schema in function["parameters"].get("properties", {}).values():
                schema.pop("enum", None)


@defect.request("tools.single-call", on=having("tools"))
def parallel_switch_ignored_in_streams(call: Call) -> None:
    """parallel_tool_calls: false has no effect on a stream."""
    if call.streamed:
        call.body.pop("parallel_tool_calls", None)


@defect.request("tools.no-crash", on=having("tools"))
def tools_with_stream_is_500(call: Call) -> Reply | None:
    """Tools in a stream get a 500."""
    return Reply.refusal(500, "Cannot stream with tools.") if call.streamed and call.body.get("tools") else None


@defect.request("tools.invalid-refused", on=having("tools"))
def unknown_named_function_accepted(call: Call) -> None:
    """A tool_choice that names no offered function is dropped."""
    offered = [{"type": "function", "function": {"name": one.get("name")}} for one in functions_in(call.body)]
    if isinstance(call.body.get("tool_choice"), dict) and call.body["tool_choice"] not in offered:
        del call.body["tool_choice"]


@defect.request("tools.round-trip", on=CHAT)
def null_content_refused(call: Call) -> Reply | None:
    """A message with calls and null content is refused."""
    null = any(message.get("content", "") is None for message in _turns_with_calls(call))
    return Reply.refusal(400, "content must be a string.", param="messages") if null else None


@defect.request("tools.round-trip", on=CHAT)
def absent_content_is_500(call: Call) -> Reply | None:
    """A message with calls and no content gets a 500."""
    absent = any("content" not in message for message in _turns_with_calls(call))
    return Reply.refusal(500, "KeyError: 'content'") if absent else None


@defect.request("tools.round-trip", on=having("tools"))
def result_parts_refused(call: Call) -> Reply | None:
    """A tool's result must be a string."""
    parts = any(isinstance(result.get("content"), list) for result in _results(call))
    return Reply.refusal(400, "A tool's content must be a string.", param="messages") if parts else None


@defect.request("tools.result-read", on=having("tools"))
def result_parts_cut_to_first(call: Call) -> None:
    """Only the first part of a tool's result is read."""
    for result in _results(call):
        if isinstance(result.get("content"), list):
            del result["content"][1:]


@defect.request("tools.result-read", on=having("tools"))
def only_last_result_read(call: Call) -> None:
    """Of several results, only the last reaches the model."""
    for result in _results(call)[:-1]:
        result["content"] = ""


@defect.request("tools.definition-spellings", on=(CHAT, RESPONSES))
def parameters_required(call: Call) -> Reply | None:
    """A function without parameters is refused."""
    bare = any("parameters" not in function for function in functions_in(call.body))
    return Reply.refusal(400, "Field required: parameters.", param="tools") if bare else None


@defect.request("tools.parameter-schemas", on=having("tools"))
def type_list_refused(call: Call) -> Reply | None:
    """A parameter with a list of types is refused."""
    listed = b'"type":[' in orjson.dumps(call.body.get("tools"))
    return Reply.refusal(400, "Cannot read an array as a type.", param="tools") if listed else None


@defect.request("tools.definitions-counted", on=having("tools"))
def descriptions_dropped(call: Call) -> None:
    """Functions reach the model without their descriptions."""
    for function in functions_in(call.body):
        function.pop("description", None)


@defect.request("tools.definitions-counted", on=having("tools"))
def nested_parameters_dropped(call: Call) -> None:
    """A parameter that is an object reaches the model without its properties."""
    for function in functions_in(call.body):
        for schema in (function.get("parameters") or {}).get("properties", {}).values():
            if isinstance(schema, dict):
                schema.pop("properties", None)


@defect.request("tools.parameter-schemas", on=having("tools"))
def long_max_length_refused(call: Call) -> Reply | None:
    """A parameter with a large maxLength is refused."""
    long = re.search(rb'"maxLength":\d{4}', orjson.dumps(call.body.get("tools")))
    return Reply.refusal(400, "Failed to parse the grammar.") if long else None


@defect.request("tools.choice", on=CHAT)
def allowed_tools_is_auto(call: Call) -> None:
    """A tool_choice of allowed tools is accepted and ignored."""
    if isinstance(choice := call.body.get("tool_choice"), dict) and choice.get("type") == "allowed_tools":
        del call.body["tool_choice"]


@defect.request("tools.choice", on=having("tools"))
def choice_ignored_after_a_result(call: Call) -> None:
    """tool_choice has no effect once the conversation holds a result."""
    if _results(call):
        call.body.pop("tool_choice", None)


@defect.request("tools.free-choice", on=CHAT)
def null_choice_is_none(call: Call) -> None:
    """A null tool_choice forbids calls."""
    if call.body.get("tools") and call.body.get("tool_choice", "auto") is None:
        call.body["tool_choice"] = "none"


@defect.request("tools.free-choice", on=having("response_format"))
def format_suppresses_calls(call: Call) -> None:
    """Beside a response format, the model cannot choose to call a tool."""
    if call.body.get("tools") and call.body.get("response_format") and call.body.get("tool_choice") in (None, "auto"):
        call.body["tool_choice"] = "none"


@defect.request("tools.legacy-functions", on=CHAT)
def legacy_functions_ignored(call: Call) -> None:
    """functions and function_call are accepted and dropped."""
    call.body.pop("functions", None)
    call.body.pop("function_call", None)


@defect.request("tools.agent-habits", on=(CHAT, RESPONSES))
def cut_arguments_end_the_conversation(call: Call) -> Reply | None:
    """An earlier call whose arguments are not JSON is refused."""
    written = [made["function"]["arguments"] for turn in _turns_with_calls(call) for made in turn["tool_calls"]]
    cut = any(text and parse_object(text.encode()) is None for text in written)
    return Reply.refusal(400, "Unterminated string.", param="messages") if cut else None


@defect.request("tools.agent-habits", on=having("tools"))
def empty_tools_refused(call: Call) -> Reply | None:
    """An empty list of tools is refused."""
    return Reply.refusal(400, "tools must not be empty.", param="tools") if call.body.get("tools") == [] else None


@defect.request("tools.history-read", on=having("tools"))
def text_beside_calls_dropped(call: Call) -> None:
    """What the model said beside a call does not reach it again."""
    for turn in _turns_with_calls(call):
        turn["content"] = None


@defect.around("tools.reasoning-read", on=having("tools"))
async def reasoning_not_sent_back(call: Call) -> Reply:
    """The model thinks before a call, and that reasoning does not reach it when it comes back."""
    for turn in _turns_with_calls(call):
        turn.pop("reasoning_content", None)
    reply = await call.forward()
    for choice in objects_in(reply.body, "choices"):
        if calls_of(choice):
            choice["message"].setdefault("reasoning_content", "A tool will know.")
    return reply


@defect.request("tools.history-read", on=CHAT)
def answer_with_empty_calls_dropped(call: Call) -> None:
    """An answer with an empty list of calls loses its text."""
    for message in call.messages:
        if message.get("tool_calls") == []:
            message["content"] = ""


@defect.request("tools.free-choice", on=having("tools"))
def parallel_calls_off_by_default(call: Call) -> None:
    """Several calls come only if parallel_tool_calls is set."""
    if call.body.get("tools"):
        call.body.setdefault("parallel_tool_calls", False)
