"""Defects in `response_format`."""

from typing import Any

from inferproof_planted import CHAT, RESPONSES, Call, Json, Reply, defect, having, message_of, set_text, text_of
from inferproof_planted.bodies import nested_objects
from inferproof_planted.rewriting import rewrite_choices


def _kind(call: Call) -> Any:
    response_format = call.body.get("response_format")
    return response_format.get("type") if isinstance(response_format, dict) else None


def _nodes(call: Call) -> list[Json]:
    return list(nested_objects(call.body.get("response_format")))


@defect.request("structured-output.json-object", on=(CHAT, RESPONSES))
def json_mode_gives_prose(call: Call) -> None:
    """json_object is accepted and ignored."""
    if _kind(call) == "json_object":
        del call.body["response_format"]


@defect.around("structured-output.json-object", on=(CHAT, RESPONSES))
async def json_in_a_fence(call: Call) -> Reply:
    """JSON comes in a Markdown fence."""
    reply = await call.forward()
    if _kind(call) != "json_object":
        return reply
    return await rewrite_choices(reply, lambda text, finish: (f"```json\n{text}\n```", finish))


@defect.request("structured-output.schema", on=having("response_format"))
def schema_ignored_in_streams(call: Call) -> None:
    """A stream ignores its schema."""
    if call.streamed and _kind(call) == "json_schema":
        del call.body["response_format"]


@defect.request("structured-output.schema", on=having("response_format"))
def schema_is_json_mode(call: Call) -> None:
    """A schema gives JSON of any shape."""
    if _kind(call) == "json_schema":
        call.body["response_format"] = {"type": "json_object"}


@defect.request("structured-output.schema", on=having("response_format"))
def references_not_followed(call: Call) -> None:
    """A $ref allows any value."""
    for node in _nodes(call):
        node.pop("$ref", None)


@defect.request("structured-output.schema", on=having("response_format"))
def schema_cached_by_name(call: Call) -> None:
    """The first schema of a name is used for every later one."""
    if _kind(call) == "json_schema" and isinstance(named := call.body["response_format"].get("json_schema"), dict):
        named["schema"] = call.state.setdefault(str(named.get("name")), named.get("schema"))


@defect.request("structured-output.schema", on=having("response_format"))
def schema_ignored_beside_tools(call: Call) -> None:
    """A request with tools ignores its response format."""
    if call.body.get("tools"):
        call.body.pop("response_format", None)


@defect.choice("structured-output.schema", on=CHAT)
def second_choice_unconstrained(choice: Json, call: Call) -> None:
    """Only the first choice keeps to the schema."""
    if _kind(call) == "json_schema" and choice["index"] and text_of(choice):
        set_text(choice, text_of(choice).replace('"', "'"))


@defect.choice("structured-output.schema", on=having("response_format"))
def cut_json_looks_complete(choice: Json, call: Call) -> None:
    """JSON that the cap cut finishes with stop."""
    if _kind(call) == "json_schema" and choice.get("finish_reason") == "length":
        choice["finish_reason"] = "stop"


@defect.choice("structured-output.in-content", on=having("response_format"))
def json_in_reasoning(choice: Json, call: Call) -> None:
    """Streamed JSON lands in the reasoning field."""
    if call.streamed and _kind(call) in ("json_object", "json_schema") and text_of(choice):
        message_of(choice)["reasoning_content"] = message_of(choice).pop("content")


@defect.request("structured-output.no-crash", on=CHAT)
def json_with_several_choices_is_500(call: Call) -> Reply | None:
    """A response format with n above 1 gets a 500."""
    return Reply.refusal(500, "The grammar cannot be forked.") if _kind(call) and call.body.get("n", 1) != 1 else None


@defect.request("structured-output.spellings", on=(CHAT, RESPONSES))
def text_format_refused(call: Call) -> Reply | None:
    """The default format, text, is refused when it is spelt out."""
    return Reply.refusal(400, "The format must be json_object or json_schema.") if _kind(call) == "text" else None


@defect.request("structured-output.everyday-schemas", on=having("response_format"))
def definitions_refused(call: Call) -> Reply | None:
    """A schema with $defs is refused."""
    return Reply.refusal(400, "Unknown name: $defs.") if any("$defs" in node for node in _nodes(call)) else None


@defect.error("structured-output.invalid-refused", on=having("response_format"))
def bad_schema_is_500(reply: Reply, call: Call) -> Reply | None:
    """An invalid schema gets a 500."""
    invalid = reply.status == 400 and _kind(call) == "json_schema"
    return Reply.refusal(500, "The grammar did not compile.") if invalid else None


@defect.around("structured-output.invalid-refused", on=having("response_format"))
async def bad_schema_ignored(call: Call) -> Reply:
    """An invalid schema is dropped, and the request served."""
    reply = await call.forward()
    return await call.forward(response_format=None) if reply.status == 400 and _kind(call) else reply


@defect.request("structured-output.keywords", on=having("response_format"))
def pattern_ignored(call: Call) -> None:
    """A string's pattern is accepted and not enforced."""
    for node in _nodes(call):
        node.pop("pattern", None)


@defect.request("structured-output.keywords", on=having("response_format"))
def string_format_ignored(call: Call) -> None:
    """A string's format is accepted and not enforced."""
    for node in _nodes(call):
        node.pop("format", None)


@defect.request("structured-output.key-order", on=having("response_format"))
def properties_sorted(call: Call) -> None:
    """A schema's properties are sorted on their way to the model."""
    for node in _nodes(call):
        if isinstance(node.get("properties"), dict):
            node["properties"] = dict(sorted(node["properties"].items()))


@defect.request("structured-output.lax-schema", on=(CHAT, RESPONSES))
def lax_schema_ignored(call: Call) -> None:
    """A schema without strict is dropped."""
    if _kind(call) == "json_schema" and not any(node.get("strict") for node in _nodes(call)):
        del call.body["response_format"]


@defect.around("structured-output.object", on=(CHAT, RESPONSES))
async def json_mode_gives_a_list(call: Call) -> Reply:
    """json_object allows any JSON value."""
    reply = await call.forward()
    if _kind(call) != "json_object":
        return reply
    return await rewrite_choices(reply, lambda text, finish: (f"[{text}]", finish))


@defect.around("structured-output.schema", on=having("response_format"))
async def json_cut_at_thought_marker(call: Call) -> Reply:
    """Whatever stands before `</think>` is taken for reasoning, even inside a JSON string."""
    reply = await call.forward()
    return await rewrite_choices(reply, lambda text, finish: (text.rpartition("</think>")[2], finish))


@defect.request("structured-output.everyday-schemas", on=having("response_format"))
def nullable_enum_refused(call: Call) -> Reply | None:
    """An enum beside a list of types is refused."""
    nullable = "'null'], 'enum'" in str(call.body.get("response_format"))
    return Reply.refusal(400, "An enum's value is not of its type.", param="response_format") if nullable else None


@defect.request("structured-output.simple-schema", on=CHAT)
def every_schema_is_invalid(call: Call) -> Reply | None:
    """JSON mode works, and every schema is refused as an invalid one."""
    asked = "json_schema" in str(call.body.get("response_format"))
    return Reply.refusal(400, "Invalid schema: failed to compile the grammar.") if asked else None
