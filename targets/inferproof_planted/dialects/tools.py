"""Correct ways to differ in function calling."""

import orjson

from inferproof_planted import CHAT, Call, Json, Reply, choices_of, dialect, message_of
from inferproof_planted.bodies import objects_in
from inferproof_planted.tool_calls import calls_of, fragments_of, functions_in


@dialect.request(on=CHAT)
def no_tools(call: Call) -> Reply | None:
    """Tools are refused."""
    return Reply.refusal(400, "This model does not support tools.", param="tools") if call.body.get("tools") else None


@dialect.request(on=CHAT)
def tools_only_by_auto(call: Call) -> Reply | None:
    """A forced call and strict are refused."""
    forced = call.body.get("tool_choice") not in (None, "auto", "none")
    strict = any("strict" in function for function in functions_in(call.body))
    return Reply.refusal(400, "Forced calls and strict are not supported.") if forced or strict else None


@dialect.request(on=CHAT)
def tools_only_when_forced(call: Call) -> Reply | None:
    """Tools are refused unless tool_choice decides for the model."""
    free = call.body.get("tools") and call.body.get("tool_choice") in (None, "auto")
    return Reply.refusal(400, "Automatic tool choice is not enabled.", param="tool_choice") if free else None


@dialect.request(on=CHAT)
def one_call_a_turn(call: Call) -> Reply | None:
    """The chat template takes only one call in a turn."""
    several = any(len(objects_in(message, "tool_calls")) > 1 for message in call.messages)
    return Reply.refusal(400, "This model supports only a single tool call at once.") if several else None


@dialect.choice(on=CHAT)
def forced_call_ends_with_stop(choice: Json, call: Call) -> None:
    """A call of the function that tool_choice names finishes with stop."""
    if isinstance(call.body.get("tool_choice"), dict) and choice.get("finish_reason") == "tool_calls":
        choice["finish_reason"] = "stop"


@dialect.chunks(on=CHAT)
def call_in_one_fragment(chunks: list[Json], call: Call) -> None:
    """A streamed call's first fragment has all its arguments."""
    for fragments in fragments_of(chunks):
        fragments[0]["function"]["arguments"] = "".join(one["function"]["arguments"] for one in fragments)
    for choice in choices_of(*chunks):
        if calls_of(choice):
            message_of(choice)["tool_calls"] = [fragment for fragment in calls_of(choice) if "id" in fragment]


@dialect.choice(on=CHAT)
def fragments_with_blank_fields(choice: Json, call: Call) -> None:
    """Later fragments repeat the type, with a null id and an empty name."""
    for fragment in calls_of(choice):
        if "id" not in fragment:
            fragment |= {"id": None, "type": "function", "function": fragment["function"] | {"name": ""}}


@dialect.choice(on=CHAT)
def arguments_rewritten(choice: Json, call: Call) -> None:
    """Unstreamed arguments are written anew, with other spacing."""
    if not call.streamed and choice["finish_reason"] == "tool_calls":
        for function in (made["function"] for made in calls_of(choice)):
            function["arguments"] = orjson.dumps(orjson.loads(function["arguments"])).decode()


@dialect.choice(on=CHAT)
def cut_call_withheld(choice: Json, call: Call) -> None:
    """An unstreamed call that the cap cut is left out, and replies without calls have an empty list."""
    if not call.streamed and choice["finish_reason"] != "tool_calls":
        message_of(choice)["tool_calls"] = []


@dialect.choice(on=CHAT)
def lax_arguments_invalid(choice: Json, call: Call) -> None:
    """Without strict, the model writes arguments that are not JSON."""
    if not any(function.get("strict") for function in functions_in(call.body)):
        for made in calls_of(choice):
            made["function"]["arguments"] = made["function"]["arguments"].replace('"', "'")
