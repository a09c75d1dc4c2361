"""Defects in the tool calls that come back."""

from collections.abc import Callable
from typing import Any

import orjson

from inferproof_planted import CHAT, MESSAGES, RESPONSES, Call, Json, defect, having, message_of, set_text, text_of
from inferproof_planted.tool_calls import calls_of, fragments_of, functions_in


@defect.choice("tools.call-shape", on=CHAT)
def arguments_as_object(choice: Json, call: Call) -> None:
    """An unstreamed call's arguments are an object, not a string."""
    if not call.streamed and choice["finish_reason"] == "tool_calls":
        for made in calls_of(choice):
            made["function"]["arguments"] = orjson.loads(made["function"]["arguments"])


@defect.choice("tools.call-shape", on=having("tools"))
def streamed_call_without_id(choice: Json, call: Call) -> None:
    """A streamed call has no id."""
    for fragment in calls_of(choice) if call.streamed else ():
        fragment.pop("id", None)


@defect.choice("tools.call-shape", on=CHAT)
def call_without_type(choice: Json, call: Call) -> None:
    """A call has no type."""
    for made in calls_of(choice):
        made.pop("type", None)


@defect.choice("tools.distinct-ids", on=having("tools"))
def calls_share_an_id(choice: Json, call: Call) -> None:
    """A call's id is made from its function's name, so two calls of one function share it."""
    for made in calls_of(choice):
        if "id" in made:
            made["id"] = f"call_{made['function']['name']}"


@defect.choice("tools.finish-reason", on=(CHAT, MESSAGES))
def tool_stream_ends_with_stop(choice: Json, call: Call) -> None:
    """A streamed tool turn finishes with stop."""
    if call.streamed and choice.get("finish_reason") == "tool_calls":
        choice["finish_reason"] = "stop"


@defect.choice("tools.finish-reason", on=CHAT)
def second_choice_calls_end_with_stop(choice: Json, call: Call) -> None:
    """Only the first choice can finish with tool_calls."""
    if choice["index"] and choice.get("finish_reason") == "tool_calls":
        choice["finish_reason"] = "stop"


@defect.choice("tools.calls-delivered", on=having("tools"))
def streamed_calls_dropped(choice: Json, call: Call) -> None:
    """A stream finishes with tool_calls, but its fragments are dropped."""
    if call.streamed:
        message_of(choice).pop("tool_calls", None)


@defect.choice("tools.cut-call", on=having("tools"))
def cut_call_looks_complete(choice: Json, call: Call) -> None:
    """Any reply with a call finishes with tool_calls, even when the cap cut it."""
    if not call.streamed and calls_of(choice):
        choice["finish_reason"] = "tool_calls"


@defect.choice("tools.cut-call", on=having("tools"))
def cut_streamed_call_looks_complete(choice: Json, call: Call) -> None:
    """A stream with a call finishes with tool_calls, even when the cap cut it."""
    if calls_of(choice):
        call.notes[choice["index"]] = True
    if call.streamed and call.notes.get(choice["index"]) and choice.get("finish_reason"):
        choice["finish_reason"] = "tool_calls"


@defect.choice("tools.fragment-index", on=CHAT)
def fragments_without_index(choice: Json, call: Call) -> None:
    """Streamed fragments have no index."""
    for fragment in calls_of(choice):
        fragment.pop("index", None)


@defect.choice("tools.fragment-index", on=CHAT)
def every_call_has_index_zero(choice: Json, call: Call) -> None:
    """All streamed calls have the index 0."""
    for fragment in calls_of(choice) if call.streamed else ():
        fragment["index"] = 0


@defect.chunks("tools.fragment-index", on=CHAT)
def index_is_place_in_tools(chunks: list[Json], call: Call) -> None:
    """A streamed call's index is its function's place in the request."""
    for fragments in fragments_of(chunks):
        place = [function["name"] for function in functions_in(call.body)].index(fragments[0]["function"]["name"])
        for fragment in fragments:
            fragment["index"] = place


@defect.chunks("tools.fragment-once", on=CHAT)
def name_in_every_fragment(chunks: list[Json], call: Call) -> None:
    """Every fragment repeats the function's name."""
    for first, *later in fragments_of(chunks):
        for fragment in later:
            fragment["function"]["name"] = first["function"]["name"]


@defect.chunks("tools.fragment-once", on=CHAT)
def id_in_last_fragment(chunks: list[Json], call: Call) -> None:
    """A call's last fragment repeats its id."""
    for fragments in fragments_of(chunks):
        fragments[-1]["id"] = fragments[0]["id"]


@defect.chunks("tools.strict-arguments", on=having("tools"))
def arguments_doubled_in_stream(chunks: list[Json], call: Call) -> None:
    """A call's last fragment carries all its arguments once more."""
    for fragments in fragments_of(chunks):
        fragments[-1]["function"]["arguments"] += "".join(one["function"]["arguments"] for one in fragments)


@defect.choice("tools.strict-arguments", on=(CHAT, RESPONSES))
def no_arguments_is_empty_string(choice: Json, call: Call) -> None:
    """A function without parameters gets an empty string, not {}."""
    for made in calls_of(choice):
        if not call.streamed and made["function"]["arguments"] == "{}":
            made["function"]["arguments"] = ""


@defect.choice("tools.strict-arguments", on=having("tools"))
def wide_arguments_garbled(choice: Json, call: Call) -> None:
    """Streamed arguments are read as Latin-1."""
    for fragment in calls_of(choice) if call.streamed else ():
        fragment["function"]["arguments"] = fragment["function"]["arguments"].encode().decode("latin-1")


@defect.chunks("tools.stream-agrees", on=having("tools"))
def lax_arguments_lose_their_end(chunks: list[Json], call: Call) -> None:
    """Without strict, a streamed call loses its last fragment."""
    if not any(function.get("strict") for function in functions_in(call.body)):
        for fragments in fragments_of(chunks):
            fragments[-1]["function"]["arguments"] = ""


@defect.choice("tools.stream-agrees", on=having("tools"))
def stream_has_first_call_only(choice: Json, call: Call) -> None:
    """A stream drops every call after the first."""
    if call.streamed and calls_of(choice):
        message_of(choice)["tool_calls"] = [fragment for fragment in calls_of(choice) if fragment["index"] == 0]


@defect.choice("tools.stream-agrees", on=having("tools"))
def text_before_call_lost_in_stream(choice: Json, call: Call) -> None:
    """What the model says before a call is there only when the reply is not streamed."""
    if not call.streamed and calls_of(choice):
        message_of(choice)["content"] = "Let me look."


@defect.choice("tools.no-markup", on=having("tools"))
def call_markup_in_text(choice: Json, call: Call) -> None:
    """The tag that opens a call is also streamed as text."""
    if call.streamed and any("id" in fragment for fragment in calls_of(choice)):
        message_of(choice)["content"] = "<tool_call>\n"


@defect.choice("tools.no-markup", on=having("tools"))
def call_left_in_text(choice: Json, call: Call) -> None:
    """Unless it is forced, an unstreamed call is not parsed and stays in the text."""
    if not call.streamed and choice["finish_reason"] == "tool_calls" and call.body.get("tool_choice") in (None, "auto"):
        function = message_of(choice).pop("tool_calls")[0]["function"]
        written = f'{{"name": "{function["name"]}", "arguments": {function["arguments"]}}}'
        message_of(choice)["content"], choice["finish_reason"] = f"<tool_call>\n{written}\n</tool_call>", "stop"


@defect.usage("tools.usage", on=having("tools"))
def zero_usage_in_tool_streams(usage: Json, call: Call) -> None:
    """A stream with tools reports no tokens."""
    if call.streamed and call.body.get("tools"):
        usage.clear()
        usage.update(prompt_tokens=0, completion_tokens=0, total_tokens=0)


@defect.whole("tools.usage", on=having("tools"))
def tool_replies_lack_usage(body: Json, call: Call) -> None:
    """An unstreamed reply with a call has no usage."""
    if any(map(calls_of, body["choices"])):
        body.pop("usage", None)


@defect.chunks("tools.fragment-head", on=CHAT)
def name_in_last_fragment(chunks: list[Json], call: Call) -> None:
    """A streamed call opens with an empty name, and gets it at the end."""
    for fragments in fragments_of(chunks):
        first, last = fragments[0]["function"], fragments[-1]["function"]
        first["name"], last["name"] = "", first["name"]


@defect.choice("tools.fresh-ids", on=having("tools"))
def ids_restart_each_turn(choice: Json, call: Call) -> None:
    """A call's id is its place in the turn."""
    for place, made in enumerate(calls_of(choice)):
        if "id" in made:
            made["id"] = f"call_{made.get('index', place)}"


@defect.choice("tools.arguments-once", on=having("tools"))
def lax_arguments_encoded_twice(choice: Json, call: Call) -> None:
    """Without strict, an unstreamed call's arguments are a JSON string that holds the object."""
    if not (call.streamed or any(function.get("strict") for function in functions_in(call.body))):
        for function in (made["function"] for made in calls_of(choice)):
            function["arguments"] = orjson.dumps(function["arguments"]).decode()


@defect.choice("tools.output-kept", on=having("tools"))
def text_swallowed_by_parser(choice: Json, call: Call) -> None:
    """Where tools are offered, a text that opens with a brace is dropped."""
    if call.body.get("tools") and text_of(choice) and call.notes.setdefault("brace", text_of(choice).startswith("{")):
        set_text(choice, "")


@defect.choice("tools.stream-agrees", on=having("tools"))
def possible_marker_never_released(choice: Json, call: Call) -> None:
    """Where tools are offered, a stream drops each `<` that might have begun a call."""
    if call.streamed and call.body.get("tools") and text_of(choice):
        set_text(choice, text_of(choice).replace("<", ""))


@defect.usage("tools.stream-agrees", on=having("tools"))
def streamed_calls_undercounted(usage: Json, call: Call) -> None:
    """A stream with tools leaves a call's opening tokens out of its count."""
    if call.streamed and call.body.get("tools"):
        usage.update(completion_tokens=usage["completion_tokens"] - 1, total_tokens=usage["total_tokens"] - 1)


def _rewrite_arguments(choice: Json, call: Call, change: Callable[[Any], Any]) -> None:
    if not call.streamed and choice["finish_reason"] == "tool_calls":
        for function in (made["function"] for made in calls_of(choice)):
            values = {name: change(value) for name, value in orjson.loads(function["arguments"]).items()}
            function["arguments"] = orjson.dumps(values).decode()


@defect.choice("tools.strict-arguments", on=having("tools"))
def digits_become_a_number(choice: Json, call: Call) -> None:
    """A string of digits comes back as a number."""
    _rewrite_arguments(choice, call, lambda value: int(value) if isinstance(value, str) and value.isdigit() else value)


@defect.choice("tools.strict-arguments", on=having("tools"))
def string_arguments_trimmed(choice: Json, call: Call) -> None:
    """A string loses its indentation and its last line end."""
    _rewrite_arguments(choice, call, lambda value: value.strip() if isinstance(value, str) else value)


@defect.choice("tools.arguments-once", on=having("tools"))
def nested_argument_becomes_a_string(choice: Json, call: Call) -> None:
    """Without strict, an object or list among the arguments comes back as a string of JSON."""
    if not any(function.get("strict") for function in functions_in(call.body)):
        _rewrite_arguments(choice, call, lambda it: orjson.dumps(it).decode() if isinstance(it, dict | list) else it)


@defect.choice("tools.arguments-once", on=having("tools"))
def one_of_argument_becomes_a_string(choice: Json, call: Call) -> None:
    """Where a schema has `oneOf`, an object among the arguments comes back as a string of JSON."""
    if b'"oneOf"' in call.raw:
        _rewrite_arguments(choice, call, lambda it: orjson.dumps(it).decode() if isinstance(it, dict) else it)


@defect.choice("tools.choice", on=having("tools"))
def dashes_in_names_replaced(choice: Json, call: Call) -> None:
    """A dash in a function's name comes back as an underscore."""
    for function in (made["function"] for made in calls_of(choice)):
        if "name" in function:
            function["name"] = function["name"].replace("-", "_")


@defect.choice("tools.no-markup", on=having("tools"))
def arguments_also_in_text(choice: Json, call: Call) -> None:
    """An unstreamed call's arguments are also its text."""
    if not call.streamed and calls_of(choice):
        message_of(choice)["content"] = calls_of(choice)[0]["function"]["arguments"]


@defect.choice("tools.none-unasked", on=having("tools"))
def parser_runs_without_tools(choice: Json, call: Call) -> None:
    """An unstreamed text that looks like a call is parsed as one, though no tool is offered."""
    if not (call.streamed or call.body.get("tools")) and text_of(choice).startswith("<tool_call>"):
        made = {"id": "call_1", "type": "function", "function": {"name": "a", "arguments": "{}"}}
        message_of(choice).update(content=None, tool_calls=[made])
        choice["finish_reason"] = "tool_calls"
