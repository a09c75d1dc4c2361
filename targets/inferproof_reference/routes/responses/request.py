"""Reading a Responses request, by turning it into the chat request that means the same."""

from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Cap, NonEmpty, Sampling, Shape, require
from inferproof_reference.routes.chat_request import MAX_TOOLS
from inferproof_reference.routes.responses.tools import Tools, custom_arguments, function_name
from inferproof_reference.routes.translated import Turns, read_translated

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
    type: Literal[
        "message",
        "reasoning",
        "function_call",
        "function_call_output",
        "custom_tool_call",
        "custom_tool_call_output",
        "additional_tools",
    ] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content | None = None
    summary: Content | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: str | None = None
    input: str | None = None
    tools: list[Json] | None = None
    output: Content | None = None


class Text(Shape):
    format: Json | None = None


class Reasoning(Shape):
    effort: validation.Effort | None = None


class ResponseRequest(Sampling):
    input: NonEmpty | Annotated[list[Item], Field(min_length=1, fail_fast=True)]
    instructions: str | None = None
    max_output_tokens: Cap | None = None
    tools: list[Json] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | Json = "auto"
    parallel_tool_calls: bool = True
    text: Text = Field(default_factory=Text)
    reasoning: Reasoning = Field(default_factory=Reasoning)
    truncation: Literal["auto", "disabled"] = "disabled"
    include: list[str] = Field(default_factory=list)
    top_logprobs: int = Field(0, ge=0, le=20)
    metadata: validation.Metadata = Field(default_factory=dict)
    store: bool = False


def read_response(body: Json) -> tuple[ResponseRequest, Tools, Job]:
    body = validation.without_nulls(body)
    validation.refuse_unsupported(body, *STATEFUL)
    request = validation.check(body, ResponseRequest)
    tools = Tools()
    tools.add(request.tools, "tools")
    turns = _turns(request, tools)
    chat = validation.options_in(body, "model", "stream") | tools.chat_fields(request.tool_choice)
    chat |= {
        "max_tokens": request.max_output_tokens,
        "reasoning_effort": request.reasoning.effort,
        "response_format": _response_format(request.text.format),
        "parallel_tool_calls": body.get("parallel_tool_calls"),
    }
    if LOGPROBS in request.include:
        chat |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    job = read_translated(chat, turns, "input", "text.format")
    job.truncate = request.truncation == "auto"
    return request, tools, job


def _turns(request: ResponseRequest, tools: Tools) -> Turns:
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
        elif item.type == "additional_tools":
            tools.add(item.tools or [], f"{place}.tools")
        elif item.type in ("function_call", "custom_tool_call"):
            if last["role"] != "assistant":
                turns.add(place, "assistant", "")
            turns.messages[-1].setdefault("tool_calls", []).append(_call(item, place))
        else:
            require(item, place, "call_id", "output")
            turns.add(place, "tool", _content(item.output, f"{place}.output"), tool_call_id=item.call_id)
    return turns


def _call(item: Item, place: str) -> Json:
    custom = item.type == "custom_tool_call"
    require(item, place, "call_id", "name", "input" if custom else "arguments")
    name = function_name(item.name or "", item.namespace)
    arguments = custom_arguments(item.input or "") if custom else item.arguments
    return {"id": item.call_id, "function": {"name": name, "arguments": arguments}}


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
