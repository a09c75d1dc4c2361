"""OpenAI's Chat Completions."""

from typing import Any

from inferproof.api.prompt import (
    Feature,
    Forced,
    Image,
    Json,
    Part,
    Prompt,
    Reasoning,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from inferproof.api.reply import DONE, Choice, Reply, read_usage
from inferproof.api.route import Route
from inferproof.api.routes import openai_forms as forms
from inferproof.api.values import as_bool, as_dict, as_int, as_list, as_str, dicts, stated

_ONLY_TEXT = frozenset({"role", "content"})
_PLAIN_CALL = ("id", "index", "type", "function")


def encode(prompt: Prompt) -> Json:
    choice, wanted = prompt.tool_choice, prompt.format
    body = {"messages": [message for turn in prompt.turns for message in _messages(turn)]} | stated(
        tools=[_tool(tool) for tool in prompt.tools] or None,
        tool_choice={"type": "function", "function": {"name": choice.name}} if isinstance(choice, Forced) else choice,
        parallel_tool_calls=prompt.parallel_calls,
        logprobs=prompt.logprobs is not None or None,
        top_logprobs=prompt.logprobs or None,
    )
    if wanted and wanted.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": forms.encode_schema(wanted)}
    elif wanted:
        body["response_format"] = {"type": "json_object"}
    return body | forms.encode_completion_options(prompt)


def _messages(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        results = turn.all(ToolResult)
        return [{"role": "tool", "tool_call_id": one.call_id, "content": _content(one.content)} for one in results]
    calls, thoughts = turn.all(ToolCall), turn.all(Reasoning)
    if not (calls or thoughts):
        return [{"role": turn.role, "content": _content(turn.content)}]
    made = [
        {"id": one.id, "type": "function", "function": {"name": one.name, "arguments": one.arguments}} | one.fields
        for one in calls
    ]
    reasoning = stated(reasoning_content="".join(one.text for one in thoughts) or None)
    more = next((one.fields for one in thoughts if one.fields), reasoning) | stated(tool_calls=made or None)
    return [{"role": turn.role, "content": turn.text if turn.all(Text) or not calls else None} | more]


def _content(content: str | tuple[Part, ...]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "image_url", "image_url": {"url": forms.data_url(part)}}
        for part in content
        if isinstance(part, Text | Image)
    ]


def _tool(tool: Tool) -> Json:
    optional = stated(description=tool.description, parameters=tool.parameters, strict=tool.strict or None)
    return {"type": "function", "function": {"name": tool.name} | optional}


def decode(body: Json) -> Prompt:
    wanted = as_dict(body.get("response_format"))
    functions = [as_dict(tool.get("function")) for tool in dicts(body.get("tools"))]
    return Prompt(
        [_decode_turn(message) for message in dicts(body.get("messages"))],
        tools=[forms.decode_function(function) for function in functions if function],
        tool_choice=forms.decode_tool_choice(body.get("tool_choice")),
        parallel_calls=as_bool(body.get("parallel_tool_calls")),
        format=forms.decode_format(wanted.get("type"), as_dict(wanted.get("json_schema"))),
        logprobs=as_int(body.get("top_logprobs")) or 0 if body.get("logprobs") is True else None,
        **forms.decode_completion_options(body),
    )


def _decode_turn(message: Json) -> Turn:
    said = Turn(forms.decode_role(message.get("role")), content := _decode_content(message.get("content")))
    if said.role == "tool":
        return Turn("tool", (ToolResult(as_str(message.get("tool_call_id")), content),))
    thought = _reasoning(message)
    calls = [
        ToolCall(as_str(call.get("id")), as_str(function.get("name")), as_str(function.get("arguments")))
        for call in dicts(message.get("tool_calls"))
        if (function := as_dict(call.get("function")))
    ]
    return Turn(said.role, (*[Reasoning(thought)] * bool(thought), *said.parts, *calls)) if thought or calls else said


def _decode_content(content: Any) -> str | tuple[Text | Image, ...]:
    if isinstance(content, str):
        return content
    return tuple(
        Text(as_str(part.get("text")))
        if part["type"] == "text"
        else forms.decode_image(as_dict(part.get("image_url")).get("url"))
        for part in dicts(content)
        if part.get("type") in ("text", "image_url")
    )


def read(reply: Reply, body: Json) -> bool:
    """Legacy completions too, whose choices have `text` in place of a message."""
    if body is DONE:
        reply.done = True
        return False
    read_usage(reply, body)
    has_output = False
    for entry in as_list(body.get("choices")):
        has_output |= _read_choice(reply, as_dict(entry))
    return has_output


def _read_choice(reply: Reply, entry: Json) -> bool:
    index = as_int(entry.get("index"))
    if not reply.streamed and (index is None or index in reply.by_index):
        index = max(reply.by_index, default=-1) + 1  # whole choices that share an index stay apart
    choice = reply.choice(index or 0)
    first, second = ("delta", "message") if reply.streamed else ("message", "delta")  # some servers send both
    part = as_dict(entry.get(first) or entry.get(second))
    if not reply.streamed:
        choice.reasoning_fields = {
            name: value for name, value in part.items() if name.startswith("reasoning") and value
        }
    if logprobs := entry.get("logprobs"):
        choice.logprobs += as_list(as_dict(logprobs).get("content"))
    if finish_reason := entry.get("finish_reason"):
        choice.finish_reason = choice.finish_reason or as_str(finish_reason) or None
    text = as_str(part.get("content")) or as_str(entry.get("text"))
    choice.add_text(text)
    if _ONLY_TEXT.issuperset(part):  # as nearly every chunk has
        return bool(text)
    reasoning, refusal, calls = _reasoning(part), as_str(part.get("refusal")), as_list(part.get("tool_calls"))
    choice.reasoning += reasoning
    choice.refusal += refusal
    for fragment in calls:
        _read_call(reply, choice, as_dict(fragment))
    return bool(text or reasoning or refusal or calls)


def _reasoning(message: Json) -> str:
    plain = as_str(message.get("reasoning_content")) or as_str(message.get("reasoning"))
    details = () if plain else dicts(message.get("reasoning_details"))  # OpenRouter's and MiniMax's
    return plain or "".join(as_str(one.get("text")) or as_str(one.get("summary")) for one in details)


def _read_call(reply: Reply, choice: Choice, fragment: Json) -> None:
    function = as_dict(fragment.get("function"))
    position = as_int(fragment.get("index")) if reply.streamed else len(choice.tool_calls)
    if position is None:
        position = len(choice.tool_calls) - (0 if function.get("name") or not choice.tool_calls else 1)
    call, name = choice.call(position), as_str(function.get("name"))
    call.id = call.id or as_str(fragment.get("id"))
    call.name += "" if name == call.name else name
    call.arguments += as_str(function.get("arguments"))
    call.fields |= {name: value for name, value in fragment.items() if value and name not in _PLAIN_CALL}


CHAT = Route(
    "chat", "/chat/completions", frozenset(Feature), encode, decode, read, ("max_tokens", "max_completion_tokens")
)
