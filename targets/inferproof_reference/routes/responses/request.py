"""Reading a Responses request, by turning it into the chat request that means the same."""

from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Cap, Function, NonEmpty, Sampling, Shape, require
from inferproof_reference.routes.chat_request import MAX_TOOLS, Turns, read_translated

STATEFUL = ("previous_response_id", "conversation", "background", "prompt")
LOGPROBS = "message.output_text.logprobs"


class Part(Shape):
    type: Literal["input_text", "output_text", "refusal", "input_image", "reasoning_text", "summary_text"]
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: str | None = None


Content = str | Annotated[list[Part], Field(fail_fast=True)]


class Item(Shape):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content | None = None
    summary: Content | None = None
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
        "max_tokens": request.max_output_tokens,
        "reasoning_effort": request.reasoning.effort,
        "response_format": _response_format(request.text.format),
        "tools": [{"type": "function", "function": tool.model_dump(exclude={"type"})} for tool in request.tools],
        "tool_choice": _tool_choice(request.tool_choice),
        "parallel_tool_calls": body.get("parallel_tool_calls"),
    }
    if LOGPROBS in request.include:
        chat |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    job = read_translated(chat, _turns(request), "input", "text.format")
    job.truncate = request.truncation == "auto"
    return request, job


def _turns(request: ResponseRequest) -> Turns:
    turns = Turns()
    if request.instructions:
        turns.add("instructions", "system", request.instructions)
    if isinstance(request.input, str):
        turns.add("input", "user", request.input)
        return turns
    for index, item in enumerate(request.input):
        place = f"input[{index}]"
        last: Json = turns.messages[-1] if turns.messages else {"role": None}
        if item.type == "message":
            require(item, place, "role", "content")
            content = _content(item.content, f"{place}.content")
            if item.role == last["role"] == "assistant" and not last["content"]:
                last["content"] = content  # one turn with the reasoning or the calls before it
            else:
                turns.add(place, item.role, content)
        elif item.type == "reasoning":
            if thoughts := _thoughts(item):
                turns.add(place, "assistant", "", reasoning_content=thoughts)
        elif item.type == "function_call":
            require(item, place, "call_id", "name", "arguments")
            if last["role"] != "assistant":
                turns.add(place, "assistant", "")
            call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            turns.messages[-1].setdefault("tool_calls", []).append(call)
        else:
            require(item, place, "call_id", "output")
            turns.add(place, "tool", _content(item.output, f"{place}.output"), tool_call_id=item.call_id)
    return turns


def _thoughts(item: Item) -> str:
    parts = item.content or item.summary or ""
    return parts if isinstance(parts, str) else "".join(part.text or "" for part in parts)


def _content(content: str | list[Part] | None, place: str) -> str | list[Json]:
    if isinstance(content, str):
        return content
    parts: list[Json] = []
    for index, part in enumerate(content or ()):
        require(part, f"{place}[{index}]", {"input_image": "image_url", "refusal": "refusal"}.get(part.type, "text"))
        if part.type == "input_image":
            image = validation.without_nulls({"url": part.image_url, "detail": part.detail})
            parts.append({"type": "image_url", "image_url": image})
        else:
            parts.append({"type": "text", "text": part.refusal if part.type == "refusal" else part.text})
    return parts or ""


def _response_format(wanted: Json | None) -> Json | None:
    if wanted and wanted.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": wanted}
    return wanted


def _tool_choice(choice: str | NamedChoice) -> str | Json:
    return choice if isinstance(choice, str) else {"type": "function", "function": {"name": choice.name}}
