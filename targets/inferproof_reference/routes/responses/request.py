"""Reading a Responses request, by turning it into the chat request that means the same."""

from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Cap, Function, NonEmpty, Sampling, Shape
from inferproof_reference.refusals import ApiError, invalid
from inferproof_reference.routes.chat_request import MAX_TOOLS, read_chat

STATEFUL = ("previous_response_id", "conversation", "background", "prompt")
LOGPROBS = "message.output_text.logprobs"
# Where an error about the chat request points in the caller's own.
PARAMS = {"input": "input", "response_format": "text.format", "tools": "tools", "tool_choice": "tool_choice"}


class Part(Shape):
    type: Literal["input_text", "output_text", "refusal", "input_image"]
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None


Content = str | Annotated[list[Part], Field(fail_fast=True)]


class Item(Shape):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content | list[Json] | None = Field(None, union_mode="left_to_right")  # reasoning has parts of its own
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: Content | None = None


class FunctionTool(Function):
    type: Literal["function"]


class NamedChoice(Shape):
    type: Literal["function"]
    name: str


class Text(Shape):
    format: Json | None = None


class Reasoning(Shape):
    effort: str | None = None


class ResponseRequest(Sampling):
    input: NonEmpty | Annotated[list[Item], Field(min_length=1, fail_fast=True)]
    instructions: str | None = None
    max_output_tokens: Cap | None = None
    tools: list[FunctionTool] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | NamedChoice = "auto"
    parallel_tool_calls: bool = True
    text: Text = Field(default_factory=Text)
    reasoning: Reasoning = Field(default_factory=Reasoning)
    truncation: Literal["auto", "disabled"] = "disabled"
    include: list[str] = Field(default_factory=list)
    top_logprobs: int = Field(0, ge=0, le=20)
    metadata: validation.Metadata = Field(default_factory=dict)
    store: bool = False


def read_response(body: Json) -> tuple[ResponseRequest, Job]:
    body = validation.without_nulls(body)
    validation.refuse_unsupported(body, *STATEFUL)
    request = validation.check(body, ResponseRequest)
    chat = validation.options_in(body, "model", "stream") | {
        "messages": _messages(request),
        "max_tokens": request.max_output_tokens,
        "reasoning_effort": request.reasoning.effort,
        "response_format": _response_format(request.text.format),
        "tools": [{"type": "function", "function": tool.model_dump(exclude={"type"})} for tool in request.tools],
        "tool_choice": _tool_choice(request.tool_choice),
        "parallel_tool_calls": body.get("parallel_tool_calls"),
    }
    if LOGPROBS in request.include:
        chat |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    try:
        job = read_chat(chat, "input")[1]
    except ApiError as error:
        theirs = (error.param or "").partition(".")[0].partition("[")[0]
        ours = PARAMS.get(theirs, "input")
        raise invalid(
            error.message.replace(repr(error.param), repr(ours)), ours, error.code or "invalid_value"
        ) from None
    job.truncate = request.truncation == "auto"
    return request, job


def _messages(request: ResponseRequest) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.instructions}] if request.instructions else []
    if isinstance(request.input, str):
        return [*messages, {"role": "user", "content": request.input}]
    for index, item in enumerate(request.input):
        place = f"input[{index}]"
        if item.type == "message":
            _require(item, place, "role", "content")
            messages.append({"role": item.role, "content": _content(item.content, f"{place}.content")})
        elif item.type == "function_call":
            _require(item, place, "call_id", "name", "arguments")
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item.type == "function_call_output":
            _require(item, place, "call_id", "output")
            output = _content(item.output, f"{place}.output")
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": output})
    return messages


def _require(item: Item, place: str, *names: str) -> None:
    for name in names:
        if getattr(item, name) is None:
            raise validation.missing(f"{place}.{name}")


def _content(content: str | list[Part] | list[Json] | None, place: str) -> str | list[Json]:
    if isinstance(content, str):
        return content
    parts: list[Json] = []
    for part in content or ():
        if not isinstance(part, Part):
            raise invalid(f"Invalid {place!r}: only text and image parts are supported.", place)
        if part.type == "input_image":
            parts.append({"type": "image_url", "image_url": part.image_url and {"url": part.image_url}})
        else:
            parts.append({"type": "text", "text": part.refusal if part.type == "refusal" else part.text})
    return parts or ""


def _response_format(wanted: Json | None) -> Json | None:
    if wanted and wanted.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": wanted}
    return wanted


def _tool_choice(choice: str | NamedChoice) -> str | Json:
    return choice if isinstance(choice, str) else {"type": "function", "function": {"name": choice.name}}
