"""Reading a chat request. Equivalent spellings leave here as one, so the engine and the tokenizer treat them alike."""

from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference import pictures
from inferproof_reference.call import Conversation, Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Cap, Choices, NonEmpty, Shape, Tool
from inferproof_reference.refusals import invalid

MAX_TOOLS = 128
OPTIONS = (*validation.CHOICE_OPTIONS, "logprobs", "top_logprobs", "reasoning_effort")


class ImageUrl(Shape):
    url: str
    detail: Literal["auto", "low", "high", "original"] | None = None


class Part(Shape):
    type: Literal["text", "refusal", "image_url", "input_audio", "file"]
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | None = None


class CalledFunction(Shape):
    name: NonEmpty
    arguments: str


class ToolCall(Shape):
    id: NonEmpty
    type: Literal["function"] = "function"
    function: CalledFunction


class Message(Shape):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Annotated[list[Part], Field(min_length=1, fail_fast=True)] | None = None
    name: str | None = None
    refusal: str | None = None
    tool_calls: Annotated[list[ToolCall], Field(fail_fast=True)] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class Named(Shape):
    name: str


class NamedChoice(Shape):
    type: Literal["function"]
    function: Named


class JsonSchema(Shape):
    name: validation.FunctionName
    description: str | None = None
    schema_: Json | None = Field(None, alias="schema")
    strict: bool | None = None


class ResponseFormat(Shape):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class ChatRequest(Choices):
    messages: list[Message] = Field(min_length=1, fail_fast=True)
    max_tokens: Cap | None = None
    max_completion_tokens: Cap | None = None
    logprobs: bool = False
    top_logprobs: int | None = Field(None, ge=0, le=20)
    tools: Annotated[list[Tool], Field(max_length=MAX_TOOLS)] | None = None
    tool_choice: Literal["none", "auto", "required"] | NamedChoice | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    reasoning_effort: validation.Effort | None = None
    modalities: list[Literal["text"]] | None = None


def read_chat(body: Json) -> tuple[ChatRequest, Job]:
    body = validation.without_nulls(body)
    request = validation.check(body, ChatRequest)
    validation.refuse_unsupported(body, "functions", "function_call", "audio", "web_search_options")
    if request.top_logprobs is not None and not request.logprobs:
        raise invalid("'top_logprobs' needs 'logprobs' to be true.", "top_logprobs")
    options = validation.options_in(body, *OPTIONS) | _tool_options(request) | _format_options(request)
    messages = [
        _plain_message(message, raw, f"messages[{index}]")
        for index, (message, raw) in enumerate(zip(request.messages, body["messages"], strict=True))
    ]
    prompt = Conversation(messages, options.get("tools"), _picture_sizes(request.messages))
    cap = request.max_completion_tokens or request.max_tokens
    job = Job(request.model, [prompt], "messages", options, cap, n=request.n, stops=request.stops)
    job.stream = request.stream
    return request, job


def _picture_sizes(messages: list[Message]) -> dict[str, tuple[int, int]]:
    """Each picture is decoded once, since engines answer a damaged one with a 500 or leave it out."""
    found = [
        (part.image_url.url, f"messages[{index}].content[{number}]")
        for index, message in enumerate(messages)
        if isinstance(message.content, list)
        for number, part in enumerate(message.content)
        if part.type == "image_url" and part.image_url
    ]
    sizes = {}
    for (url, place), picture in zip(found, pictures.open_pictures(found), strict=True):
        pictures.decode(picture, place)
        sizes[url] = picture.size
        picture.close()
    return sizes


def _plain_message(message: Message, raw: Json, param: str) -> Json:
    plain: Json = {"role": "system" if message.role == "developer" else message.role, "content": message.content}
    reasoning = message.reasoning_content or message.reasoning
    if isinstance(message.content, list):
        plain["content"] = _plain_content(message.content, raw["content"], param)
    elif message.content is None:
        if message.role != "assistant" or not (message.tool_calls or message.refusal or reasoning):
            raise validation.missing(f"{param}.content")
        plain["content"] = message.refusal or ""
    if message.name:
        plain["name"] = message.name
    if message.role == "assistant" and reasoning:
        plain["reasoning_content"] = reasoning
    if message.role == "assistant" and message.tool_calls:
        plain["tool_calls"] = [call.model_dump() for call in message.tool_calls]
    if message.role == "tool":
        if not message.tool_call_id:
            raise validation.missing(f"{param}.tool_call_id")
        plain["tool_call_id"] = message.tool_call_id
    return plain


def _plain_content(parts: list[Part], raw: list[Json], param: str) -> str | list[Json]:
    """Text parts become one text. With an image or the like among them, the parts stay as they are."""
    for index, part in enumerate(raw):
        if part.get(part["type"]) is None:
            raise validation.missing(f"{param}.content[{index}].{part['type']}")
    if all(part.type in ("text", "refusal") for part in parts):
        return "".join(part[part["type"]] for part in raw)
    known = (part | checked.model_dump(exclude_none=True) for part, checked in zip(raw, parts, strict=True))
    return [{"type": part["type"], part["type"]: part[part["type"]]} for part in known]


def _tool_options(request: ChatRequest) -> Json:
    choice, tools = request.tool_choice, request.tools or []
    if isinstance(choice, NamedChoice) and choice.function.name not in [tool.function.name for tool in tools]:
        raise invalid("'tool_choice' names a function that is not in 'tools'.", "tool_choice")
    if not tools:
        if choice == "required":
            raise invalid("'tool_choice' asks for a call, but there are no 'tools'.", "tool_choice")
        return {}
    for index, tool in enumerate(tools):
        validation.check_schema(tool.function.parameters or {}, f"tools[{index}].function.parameters")
    return request.model_dump(include={"tools", "tool_choice", "parallel_tool_calls"}, exclude_none=True)


def _format_options(request: ChatRequest) -> Json:
    wanted = request.response_format
    if wanted is None or wanted.type == "text":
        return {}
    if wanted.type == "json_object":
        return {"response_format": {"type": "json_object"}}
    if wanted.json_schema is None or wanted.json_schema.schema_ is None:
        raise validation.missing("response_format.json_schema" + (".schema" if wanted.json_schema else ""))
    validation.check_schema(wanted.json_schema.schema_, "response_format.json_schema.schema")
    return {"response_format": wanted.model_dump(by_alias=True, exclude_none=True)}
