"""Reading a Messages request, by turning it into the chat request that means the same."""

import json
from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Cap, NonEmpty, Sampling, Shape, Stop, require
from inferproof_reference.refusals import ApiError, invalid
from inferproof_reference.routes.chat_request import MAX_TOOLS
from inferproof_reference.routes.translated import Turns, read_translated

MAX_STOPS = 64
STATEFUL = ("container", "mcp_servers")
BLOCKS_BY_ROLE = {
    "system": ("text",),
    "user": ("text", "image", "document", "tool_result"),
    "assistant": ("text", "thinking", "redacted_thinking", "tool_use"),
    "tool": ("text", "image", "document"),
}


class Source(Shape):
    type: Literal["base64", "url", "text"]
    media_type: str | None = None
    data: str | None = None
    url: str | None = None


class Block(Shape):
    type: Literal["text", "image", "document", "thinking", "redacted_thinking", "tool_use", "tool_result"]
    text: str | None = None
    source: Source | None = None
    thinking: str | None = None
    id: NonEmpty | None = None
    name: NonEmpty | None = None
    input: Json | None = None
    tool_use_id: NonEmpty | None = None
    content: "str | Annotated[list[Block], Field(fail_fast=True)] | None" = None
    is_error: bool | None = None


Content = str | Annotated[list[Block], Field(fail_fast=True)]


class Turn(Shape):
    role: Literal["user", "assistant", "system"]
    content: Content


class Tool(Shape):
    type: Literal["custom"] | None = None  # the other types are tools that Anthropic itself defines or runs
    name: validation.FunctionName
    description: str | None = None
    input_schema: Json
    strict: bool | None = None


class ToolChoice(Shape):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class Thinking(Shape):
    type: Literal["enabled", "disabled", "adaptive", "between_tools"] = "adaptive"
    budget_tokens: int | None = Field(default=None, ge=1024)
    display: Literal["summarized", "omitted"] | None = None


class Format(Shape):
    type: Literal["json_schema"]
    schema_: Json = Field(alias="schema")


class OutputConfig(Shape):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: Format | None = None


class CountRequest(Sampling):
    messages: list[Turn] = Field(min_length=1, fail_fast=True)
    max_tokens: Cap | None = None
    system: Content = ""
    temperature: float = Field(1, ge=0, le=1)
    stop_sequences: list[Stop] = Field(default_factory=list, max_length=MAX_STOPS)
    tools: list[Tool] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: ToolChoice | None = None
    thinking: Thinking = Field(default_factory=Thinking)
    output_config: OutputConfig = Field(default_factory=OutputConfig)
    output_format: Format | None = None  # the beta's name for output_config.format
    metadata: Json | None = None


class MessageRequest(CountRequest):
    max_tokens: Cap


def read_message(body: Json, shape: type[CountRequest]) -> tuple[CountRequest, Job]:
    body = validation.without_nulls(body)
    validation.refuse_unsupported(body, *STATEFUL)
    if isinstance(thread := body.get("thread"), dict) and thread.get("previous_message_id"):
        # On this error the SDK sends the whole history instead.
        raise ApiError(404, "This endpoint stores no threads. Send the whole history.", code="thread_not_found")
    request = validation.check(body, shape)
    chat = validation.options_in(body, "model", "stream", "max_tokens") | _tool_fields(request)
    chat["reasoning_effort"] = _effort(request)
    if wanted := request.output_config.format or request.output_format:
        schema = {"name": "output", "schema": wanted.schema_, "strict": True}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    turns = _turns(request)
    job = read_translated(chat, turns, "messages", "output_config.format")
    job.stops, job.names_stop, job.usage_first = tuple(request.stop_sequences), True, request.stream
    job.continues = turns.messages[-1]["role"] == "assistant" and "tool_calls" not in turns.messages[-1]
    return request, job


def _effort(request: CountRequest) -> str | None:
    thinking, effort = request.thinking, request.output_config.effort
    if thinking.type == "enabled":
        require(thinking, "thinking", "budget_tokens")
        if request.max_tokens and (thinking.budget_tokens or 0) >= request.max_tokens:
            raise invalid("'max_tokens' must be greater than 'thinking.budget_tokens'.", "thinking.budget_tokens")
    if thinking.type == "disabled":
        return "none"
    return "high" if effort in ("xhigh", "max") else effort


def _tool_fields(request: CountRequest) -> Json:
    functions = [
        tool.model_dump(include={"name", "description", "strict"}) | {"parameters": tool.input_schema}
        for tool in request.tools
    ]
    fields: Json = {"tools": [{"type": "function", "function": function} for function in functions]}
    if choice := request.tool_choice:
        fields["tool_choice"] = "required" if choice.type == "any" else choice.type
        if choice.type == "tool":
            require(choice, "tool_choice", "name")
            fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
        if choice.disable_parallel_tool_use:
            fields["parallel_tool_calls"] = False
    return fields


def _turns(request: CountRequest) -> Turns:
    turns, called = Turns(), set[str | None]()
    if request.system:
        turns.add("system", "system", _content(request.system, "system", "system"))
    for index, turn in enumerate(request.messages):
        place = f"messages[{index}].content"
        if turn.content == []:
            raise invalid(f"{place!r} must hold at least one block.", place)
        content = _content(turn.content, turn.role, place)
        blocks = [] if isinstance(turn.content, str) else turn.content
        fields: Json = {}
        for number, block in enumerate(blocks):
            at = f"{place}[{number}]"
            if block.type == "thinking":
                require(block, at, "thinking")
                fields["reasoning_content"] = f"{fields.get('reasoning_content', '')}{block.thinking}"
            elif block.type == "tool_use":
                require(block, at, "id", "name", "input")
                called.add(block.id)
                function = {"name": block.name, "arguments": json.dumps(block.input, ensure_ascii=False)}
                fields.setdefault("tool_calls", []).append({"id": block.id, "function": function})
            elif block.type == "tool_result":
                require(block, at, "tool_use_id")
                if block.tool_use_id not in called:
                    raise invalid(f"{at!r} is the result of no earlier 'tool_use' block. Send the whole history.", at)
                turns.add(at, "tool", _result(block, at), tool_call_id=block.tool_use_id)
        if content or turn.role != "user" or not blocks:
            turns.add(place, turn.role, content, **fields)
    return turns


def _result(block: Block, place: str) -> str | list[Json]:
    content = _content(block.content or "", "tool", f"{place}.content")
    if not block.is_error:
        return content
    # Chat has no such flag, and the model must learn that the tool failed.
    return f"Error: {content}" if isinstance(content, str) else [{"type": "text", "text": "Error: "}, *content]


def _content(content: str | list[Block], role: str, place: str) -> str | list[Json]:
    """The text and the pictures."""
    if isinstance(content, str):
        return content
    parts: list[Json] = []
    for index, block in enumerate(content):
        at = f"{place}[{index}]"
        if block.type not in BLOCKS_BY_ROLE[role]:
            raise invalid(f"{at!r} cannot be of type {block.type!r}. Use: {', '.join(BLOCKS_BY_ROLE[role])}.", at)
        if block.type == "text":
            require(block, at, "text")
            parts.append({"type": "text", "text": block.text})
        elif block.type in ("image", "document"):
            parts.append(_attachment(block, f"{at}.source"))
    return parts or ""


def _attachment(block: Block, place: str) -> Json:
    source = block.source
    if source is None:
        raise validation.missing(place)
    if (block.type == "document") != (source.type == "text"):
        raise invalid(f"Unsupported {place!r}: a document must be plain text, and an image base64.", place)
    require(source, place, *(("url",) if source.type == "url" else ("media_type", "data")))
    if source.type == "text":
        return {"type": "text", "text": f"{source.data}\n\n"}
    url = source.url if source.type == "url" else f"data:{source.media_type};base64,{source.data}"
    return {"type": "image_url", "image_url": {"url": url}}
