"""OpenAI's Responses."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from inferproof.api.prompt import (
    Feature,
    Forced,
    Image,
    Json,
    Part,
    Prompt,
    Reasoning,
    Role,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
    system,
    user,
)
from inferproof.api.reply import Choice, Reply, read_usage
from inferproof.api.route import Route, named_event
from inferproof.api.routes import openai_forms as forms
from inferproof.api.values import as_bool, as_dict, as_int, as_list, as_str, dicts, stated

_FEATURES = frozenset(Feature) - {Feature.STOPS, Feature.CHOICES, Feature.SEED}
_LOGPROBS = "message.output_text.logprobs"
ENDS = ("response.completed", "response.incomplete", "response.failed")
_INCOMPLETE_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def encode(prompt: Prompt) -> Json:
    choice, wanted = prompt.tool_choice, prompt.format
    alone = len(prompt.turns) == 1 and prompt.turns[0].role == "user" and isinstance(prompt.turns[0].content, str)
    body = stated(
        input=prompt.text if alone else [item for turn in prompt.turns for item in _items(turn)],
        store=False,  # or every call stays in the account
        tools=[_tool(tool) for tool in prompt.tools] or None,
        tool_choice={"type": "function", "name": choice.name} if isinstance(choice, Forced) else choice,
        parallel_tool_calls=prompt.parallel_calls,
        include=None if prompt.logprobs is None else [_LOGPROBS],
        top_logprobs=prompt.logprobs or None,
    )
    if wanted and wanted.schema is not None:
        body["text"] = {"format": {"type": "json_schema"} | forms.encode_schema(wanted)}
    elif wanted:
        body["text"] = {"format": {"type": "json_object"}}
    return body | forms.encode_sampling(prompt)


def _items(turn: Turn) -> Iterator[Json]:
    for position, thought in enumerate(turn.all(Reasoning)):
        content = [{"type": "reasoning_text", "text": thought.text}] if thought.text and not thought.signature else None
        item = {"type": "reasoning", "id": thought.id or f"rs_{position}", "summary": []}
        yield item | stated(content=content, encrypted_content=thought.signature or None)
    if turn.role == "assistant" and turn.all(Text):
        yield {"role": turn.role, "content": turn.text}  # in parts it would need the id and status of an output
    elif turn.role not in ("assistant", "tool"):
        yield {"role": turn.role, "content": _content(turn.content)}
    for call in turn.all(ToolCall):
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
    for result in turn.all(ToolResult):
        yield {"type": "function_call_output", "call_id": result.call_id, "output": _content(result.content)}


def _content(content: str | tuple[Part, ...]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": forms.data_url(part), "detail": "auto"}
        for part in content
        if isinstance(part, Text | Image)
    ]


def _tool(tool: Tool) -> Json:
    function = {"type": "function", "name": tool.name, "parameters": tool.parameters, "strict": tool.strict}
    return function | stated(description=tool.description)


def decode(body: Json) -> Prompt:
    given, instructions = body.get("input"), as_str(body.get("instructions"))
    turns = [user(given)] if isinstance(given, str) else list(_joined(filter(None, map(_decode_item, dicts(given)))))
    wanted = as_dict(as_dict(body.get("text")).get("format"))
    return Prompt(
        [system(instructions), *turns] if instructions else turns,
        tools=[forms.decode_function(tool) for tool in dicts(body.get("tools")) if tool.get("type") == "function"],
        tool_choice=forms.decode_tool_choice(body.get("tool_choice")),
        parallel_calls=as_bool(body.get("parallel_tool_calls")),
        format=forms.decode_format(wanted.get("type"), wanted),
        logprobs=as_int(body.get("top_logprobs")) or 0 if _LOGPROBS in as_list(body.get("include")) else None,
        stream_usage=body.get("stream") is True,
        **forms.decode_sampling(body),
    )


def _decode_item(item: Json) -> Turn | None:
    kind = item.get("type", "message")
    if kind == "message":
        return Turn(forms.decode_role(item.get("role")), _decode_content(item.get("content")))
    if kind == "function_call":
        return Turn("assistant", (_decode_call(item),))
    if kind == "function_call_output":
        return Turn("tool", (ToolResult(as_str(item.get("call_id")), _decode_content(item.get("output"))),))
    return Turn("assistant", (_decode_reasoning(item),)) if kind == "reasoning" else None


def _joined(turns: Iterator[Turn]) -> Iterator[Turn]:
    """An assistant's reasoning, text and calls are separate items, and one turn."""
    role: Role
    for role, run in groupby(turns, key=lambda turn: turn.role):
        group = list(run)
        whole = role == "assistant" and len(group) > 1
        yield from [Turn(role, tuple(part for turn in group for part in turn.parts))] if whole else group


def _decode_content(content: Any) -> str | tuple[Text | Image, ...]:
    if isinstance(content, str):
        return content
    return tuple(
        forms.decode_image(part.get("image_url")) if part["type"] == "input_image" else Text(as_str(part.get("text")))
        for part in dicts(content)
        if part.get("type") in ("input_text", "output_text", "input_image")
    )


def _decode_call(item: Json) -> ToolCall:
    return ToolCall(as_str(item.get("call_id")), as_str(item.get("name")), as_str(item.get("arguments")))


def _decode_reasoning(item: Json) -> Reasoning:
    text = "".join(as_str(part.get("text")) for part in dicts(item.get("content") or item.get("summary")))
    return Reasoning(text, as_str(item.get("encrypted_content")), as_str(item.get("id")))


def read(reply: Reply, body: Json) -> bool:
    kind = as_str(body.get("type"))
    if not kind.startswith("response."):
        read_usage(reply, body)
        if body.get("object") == "response" or "output" in body:
            _read_response(reply, body)
        return False
    delta, choice, item = as_str(body.get("delta")), reply.choice(0), as_dict(body.get("item"))
    position = as_int(body.get("output_index")) or 0
    if kind == "response.output_text.delta":
        choice.add_text(delta)
        choice.logprobs += as_list(body.get("logprobs"))
    elif kind == "response.refusal.delta":
        choice.refusal += delta
    elif kind.startswith("response.reasoning"):
        choice.reasoning += delta
    elif kind == "response.function_call_arguments.delta":
        choice.call(position).arguments += delta
    elif item.get("type") == "function_call":
        _complete(choice.call(position), item, ended=kind.endswith(".done"))
    elif kind in ENDS:
        reply.done = kind != "response.failed"
        read_usage(reply, response := as_dict(body.get("response")))
        _read_response(reply, response)
    return bool(delta)


def _complete(call: ToolCall, item: Json, *, ended: bool) -> None:
    """What the deltas did not give. A server may send a call whole."""
    whole = _decode_call(item)
    call.id, call.name = call.id or whole.id, call.name or whole.name
    call.arguments = call.arguments or (whole.arguments if ended else "")


def _read_response(reply: Reply, response: Json) -> None:
    choice, items = reply.choice(0), dicts(response.get("output"))
    for at, item in enumerate(item for item in items if item.get("type") == "function_call"):
        _complete(choice.tool_calls[at] if at < len(choice.tool_calls) else choice.call(-1 - at), item, ended=True)
    for item in items:
        if item.get("type") == "reasoning":
            thought = _decode_reasoning(item)
            choice.summarised |= bool(item.get("summary"))
            choice.reasoning += "" if reply.streamed else thought.text
            choice.reasoning_signature, choice.reasoning_id = thought.signature, thought.id
        elif item.get("type") == "message" and not reply.streamed:
            _read_message(choice, item)
    if len(messages := [item for item in items if item.get("type") == "message"]) > 1:
        final = [item for item in messages if item.get("phase") != "commentary"]
        choice.answers = ["".join(as_str(part.get("text")) for part in dicts(item.get("content"))) for item in final]
    if not choice.logprobs:  # a stream may keep them for its end
        choice.logprobs = [
            entry for item in items for part in dicts(item.get("content")) for entry in as_list(part.get("logprobs"))
        ]
    if response.get("status") == "incomplete":
        reason = as_str(as_dict(response.get("incomplete_details")).get("reason"))
        choice.finish_reason = _INCOMPLETE_REASONS.get(reason, "incomplete")
    elif response.get("status") in ("completed", None) and not reply.error:  # `status` is optional
        choice.finish_reason = "tool_calls" if choice.tool_calls else "stop"


def _read_message(choice: Choice, item: Json) -> None:
    for part in dicts(item.get("content")):
        choice.text += as_str(part.get("text"))
        choice.refusal += as_str(part.get("refusal"))


RESPONSES = Route(
    "responses",
    "/responses",
    _FEATURES,
    encode,
    decode,
    read,
    ("max_output_tokens",),
    least_cap=16,
    always_streams_usage=True,
    count_fields=("input_tokens", "output_tokens", "total_tokens"),
    finish_field="status",
    finish_words={"stop": "completed", "tool_calls": "completed", "length": "incomplete"},
    fail_stream=lambda error: named_event(error | {"type": "error", "code": error["type"], "sequence_number": 0}),
    input_field="input",
    unknown_model_status=400,
)
