"""Defects that agent clients meet: in their own forms, at their size, and in the kinds of tool that they offer."""

from inferproof_planted import CHAT, MESSAGES, RESPONSES, Call, Json, Reply, defect
from inferproof_planted.bodies import objects_in


@defect.request("clients.ai-sdk", "clients.opencode", on=CHAT)
def schema_keyword_refused(call: Call) -> Reply | None:
    """Parameters that name their `$schema`, as zod writes them, are refused."""
    return Reply.refusal(400, "Invalid schema for a function.") if b'"$schema"' in call.raw else None


@defect.request("clients.openai-agents", on=(CHAT, RESPONSES))
def schema_titles_refused(call: Call) -> Reply | None:
    """Parameters with a `title`, as pydantic writes them, are refused."""
    return Reply.refusal(400, "Invalid schema for a function.") if b'"title"' in call.raw else None


@defect.request("clients.anthropic", on=MESSAGES)
def api_version_too_new(call: Call) -> Reply | None:
    """Any anthropic-version but the first is refused."""
    known = call.headers.get("anthropic-version", "2023-06-01") == "2023-06-01"
    return None if known else Reply.refusal(400, "Invalid anthropic-version.")


@defect.request("clients.pydantic-ai", on=MESSAGES)
def false_error_flag_refused(call: Call) -> Reply | None:
    """A tool's result with `is_error: false` is refused."""
    blocks = (block for message in call.messages for block in objects_in(message, "content"))
    return Reply.refusal(400, "Invalid tool_result.") if any(one.get("is_error") is False for one in blocks) else None


@defect.request("clients.langchain", on=RESPONSES)
def output_text_needs_status(call: Call) -> Reply | None:
    """An earlier answer in `output_text` parts is refused without its status."""
    for item in objects_in(call.body, "input"):
        if "status" not in item and any(part.get("type") == "output_text" for part in objects_in(item, "content")):
            return Reply.refusal(400, "Field required: status.", param="input")
    return None


@defect.request("clients.codex", on=RESPONSES)
def long_instructions_cut(call: Call) -> None:
    """A developer's message, and a tool's description, is cut after 200 characters."""
    for tool in objects_in(call.body, "tools"):
        tool.update({"description": tool["description"][:200]} if tool.get("description") else {})
    for item in objects_in(call.body, "input"):
        for part in objects_in(item, "content") if item.get("role") == "developer" else []:
            part["text"] = part.get("text", "")[:200]


@defect.request("clients.opencode", on=CHAT)
def only_eight_tools(call: Call) -> Reply | None:
    """A request with more than eight tools is refused."""
    return Reply.refusal(400, "Too many tools.") if len(objects_in(call.body, "tools")) > 8 else None


@defect.json("tools.namespace", on=RESPONSES)
def namespace_joined_to_name(body: Json, call: Call) -> None:
    """A call of a function in a namespace has both names in its `name`."""
    for item in _items(body):
        if namespace := item.pop("namespace", None):
            item["name"] = f"{namespace}__{item['name']}"


@defect.request("tools.custom", on=RESPONSES)
def custom_tool_becomes_function(call: Call) -> None:
    """A custom tool is offered to the model as a function, and its call comes back as one."""
    for tool in objects_in(call.body, "tools"):
        if tool.get("type") == "custom":
            tool.update(type="function", parameters={"type": "object", "properties": {"input": {"type": "string"}}})


@defect.request("tools.built-in", on=RESPONSES)
def every_tool_needs_a_name(call: Call) -> Reply | None:
    """A built-in tool is read as a function, and refused for having no name."""
    nameless = [at for at, tool in enumerate(objects_in(call.body, "tools")) if "name" not in tool]
    return Reply.refusal(400, f"Missing required parameter: 'tools[{nameless[0]}].name'.") if nameless else None


@defect.chunks("messages.event-order", on=MESSAGES)
def message_ends_mid_answer(events: list[Json], call: Call) -> None:
    """A stream closes in good order after its sixth piece of text."""
    pieces = [at for at, event in enumerate(events) if event.get("delta", {}).get("type") == "text_delta"]
    del events[pieces[6] if len(pieces) > 6 else len(events) :]


def _items(body: Json) -> list[Json]:
    return [*objects_in(body.get("response") or body, "output"), *filter(None, [body.get("item")])]
