"""Anthropic's Messages."""

import json
from collections.abc import Iterator
from typing import Any

from inferproof.api.prompt import (
    Feature,
    Forced,
    Format,
    Image,
    Json,
    Part,
    Prompt,
    Reasoning,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    Turn,
)
from inferproof.api.reply import Choice, Reply, Usage, read_error
from inferproof.api.route import Route, named_event
from inferproof.api.values import as_bool, as_dict, as_int, as_list, as_number, as_str, dicts, parse_json, stated

_FEATURES = frozenset(
    {Feature.ROLES, Feature.STOPS, Feature.TOOLS, Feature.IMAGES, Feature.REASONING, Feature.JSON_SCHEMA}
)
_CHOICES: dict[str, ToolChoice] = {"auto": "auto", "none": "none", "any": "required"}
_FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


def encode(prompt: Prompt) -> Json:
    instructions = [turn for turn in prompt.turns if turn.role in ("system", "developer")]
    system = instructions[0].content if len(instructions) == 1 else sum((turn.parts for turn in instructions), ())
    return stated(
        system=_content(system) if instructions else None,
        messages=_messages([turn for turn in prompt.turns if turn not in instructions]),
        stop_sequences=list(prompt.stops) or None,
        tools=[_tool(tool) for tool in prompt.tools] or None,
        tool_choice=_tool_choice(prompt),
        output_config={"format": {"type": "json_schema", "schema": prompt.format.schema}} if prompt.format else None,
        temperature=prompt.temperature,
        top_p=prompt.top_p,
        metadata={"user_id": prompt.user} if prompt.user else None,
        stream=prompt.stream or None,
    )


def _messages(turns: list[Turn]) -> list[Json]:
    """The results of one turn's calls, and what the user adds to them, are one message."""
    messages: list[Json] = []
    for before, turn in zip([None, *turns], turns, strict=False):
        if before and before.role == "tool" and turn.role != "assistant":
            messages[-1]["content"] += _content(turn.parts)
        else:
            messages.append({"role": "user" if turn.role == "tool" else turn.role, "content": _content(turn.content)})
    return messages


def _content(content: str | tuple[Part, ...]) -> str | list[Json]:
    return content if isinstance(content, str) else [_block(part) for part in content if part != Text("")]


def _block(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
        case Reasoning():
            return {"type": "thinking", "thinking": part.text, "signature": part.signature}
        case ToolCall():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": as_dict(parse_json(part.arguments))}
        case ToolResult():
            return {"type": "tool_result", "tool_use_id": part.call_id, "content": _content(part.content)}


def _tool(tool: Tool) -> Json:
    schema = tool.parameters or {"type": "object"}
    return stated(name=tool.name, description=tool.description, input_schema=schema, strict=tool.strict or None)


def _tool_choice(prompt: Prompt) -> Json | None:
    choice, parallel = prompt.tool_choice, prompt.parallel_calls
    if choice is None and parallel is None:
        return None
    kind = "tool" if isinstance(choice, Forced) else "any" if choice == "required" else choice or "auto"
    alone = None if parallel is None or kind == "none" else not parallel
    return stated(type=kind, name=choice.name if isinstance(choice, Forced) else None, disable_parallel_tool_use=alone)


def decode(body: Json) -> Prompt:
    choice, streams = as_dict(body.get("tool_choice")), body.get("stream") is True
    alone = as_bool(choice.get("disable_parallel_tool_use"))
    schema = as_dict(as_dict(body.get("output_config")).get("format")).get("schema")
    turns = [turn for message in dicts(body.get("messages")) for turn in _decode_turns(message)]
    kind = as_str(choice.get("type"))
    return Prompt(
        [Turn("system", _decode_content(body["system"])), *turns] if body.get("system") else turns,
        stops=[stop for stop in as_list(body.get("stop_sequences")) if as_str(stop)],
        tools=[_decode_tool(tool) for tool in dicts(body.get("tools")) if isinstance(tool.get("input_schema"), dict)],
        tool_choice=Forced(as_str(choice.get("name"))) if kind == "tool" else _CHOICES.get(kind),
        parallel_calls=None if alone is None else not alone,
        format=Format(schema) if isinstance(schema, dict) else None,
        temperature=as_number(body.get("temperature")),
        top_p=as_number(body.get("top_p")),
        user=as_str(as_dict(body.get("metadata")).get("user_id")) or None,
        stream=streams,
        stream_usage=streams,
    )


def _decode_tool(tool: Json) -> Tool:
    description = as_str(tool.get("description")) or None
    return Tool(as_str(tool.get("name")), tool["input_schema"], description, tool.get("strict") is True)


def _decode_turns(message: Json) -> Iterator[Turn]:
    turn = Turn("assistant" if message.get("role") == "assistant" else "user", _decode_content(message.get("content")))
    results = turn.all(ToolResult)
    yield from (Turn("tool", (result,)) for result in results)
    if not results:
        yield turn
    elif rest := tuple(part for part in turn.parts if not isinstance(part, ToolResult)):
        yield Turn(turn.role, rest)


def _decode_content(content: Any) -> str | tuple[Part, ...]:
    return content if isinstance(content, str) else tuple(filter(None, map(_decode_block, dicts(content))))


def _decode_block(block: Json) -> Part | None:
    match block.get("type"):
        case "text":
            return Text(as_str(block.get("text")))
        case "image":
            source = as_dict(block.get("source"))
            return Image(as_str(source.get("data")), as_str(source.get("media_type")))
        case "thinking":
            return Reasoning(as_str(block.get("thinking")), as_str(block.get("signature")))
        case "tool_use":
            written = json.dumps(block["input"], ensure_ascii=False, separators=(",", ":")) if "input" in block else ""
            return ToolCall(as_str(block.get("id")), as_str(block.get("name")), written)
        case "tool_result":
            said = _decode_content(block.get("content", ""))
            shown = said if isinstance(said, str) else tuple(part for part in said if isinstance(part, Text | Image))
            return ToolResult(as_str(block.get("tool_use_id")), shown)
    return None


def read(reply: Reply, body: Json) -> bool:
    kind, position = body.get("type"), as_int(body.get("index")) or 0
    if kind == "content_block_delta":
        return _read_delta(reply.choice(0), position, as_dict(body.get("delta")))
    if kind == "content_block_start":
        return _read_block(reply.choice(0), position, as_dict(body.get("content_block")))
    read_error(reply, body)
    if kind == "message_stop":
        reply.done = True
    elif kind == "content_block_stop" and (call := reply.choice(0).calls_by_position.get(position)):
        call.arguments = call.arguments or "{}"
    elif kind == "message_delta":
        _read_message(reply, as_dict(body.get("delta")) | {"usage": body.get("usage")})
    elif kind == "message_start":
        _read_message(reply, as_dict(body.get("message")))
    elif kind == "message" or "content" in body:
        _read_message(reply, body)
    return False


def _read_message(reply: Reply, message: Json) -> None:
    choice, reason = reply.choice(0), as_str(message.get("stop_reason"))
    for position, block in enumerate(dicts(message.get("content"))):
        _read_block(choice, position, block)
        if block.get("input") == {} and position in choice.calls_by_position:
            choice.call(position).arguments = "{}"
    choice.finish_reason = _FINISHES.get(reason, reason) or choice.finish_reason
    if counts := stated(**as_dict(message.get("usage"))):  # a later count replaces an earlier one
        reply.usage = _usage((reply.usage.raw if reply.usage else {}) | counts)


def _usage(raw: Json) -> Usage:
    """Here `input_tokens` leaves out what was read from the cache or written to it."""
    fresh, cached = as_int(raw.get("input_tokens")), as_int(raw.get("cache_read_input_tokens"))
    prompt = None if fresh is None else fresh + (cached or 0) + (as_int(raw.get("cache_creation_input_tokens")) or 0)
    reasoning = as_int(as_dict(raw.get("output_tokens_details")).get("thinking_tokens"))
    return Usage(prompt, as_int(raw.get("output_tokens")), None, cached, reasoning, raw)


def _read_block(choice: Choice, position: int, block: Json) -> bool:
    part = _decode_block(block)
    if isinstance(part, ToolCall):
        call = choice.call(position)
        call.id, call.name = part.id, part.name
        call.arguments = "" if part.arguments == "{}" else part.arguments  # a stream opens each call with {}
        return True
    return _read_delta(choice, position, block)


def _read_delta(choice: Choice, position: int, delta: Json) -> bool:
    text, thought = as_str(delta.get("text")), as_str(delta.get("thinking"))
    fragment = as_str(delta.get("partial_json"))
    choice.add_text(text)
    choice.reasoning += thought
    choice.reasoning_signature += as_str(delta.get("signature"))
    if position in choice.calls_by_position:  # a tool that the server runs streams its input too
        choice.call(position).arguments += fragment
    return bool(text or thought or fragment)


MESSAGES = Route(
    "messages",
    "/messages",
    _FEATURES,
    encode,
    decode,
    read,
    ("max_tokens",),
    always_streams_usage=True,
    recursive_schemas=False,
    count_fields=("input_tokens", "output_tokens"),
    finish_field="stop_reason",
    finish_words={"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"},
    stop_field="stop_sequences",
    takes_blank_stops=False,
    headers=(("anthropic-version", "2023-06-01"),),
    key_header="x-api-key",
    sdk="anthropic",
    fail_stream=lambda error: named_event(
        {"type": "error", "error": {"type": "api_error", "message": error["message"]}}
    ),
    ranges=(("temperature", 0, 1), ("top_p", 0, 1)),
    request_id_header="request-id",
    error_codes=False,
    overflow_words="prompt is too long",
)
