"""Reading a chat request: its messages, tools and response format."""

import re
from dataclasses import dataclass
from typing import Any

from inferproof_reference.engines.simulated.instances import check_schema
from inferproof_reference.engines.simulated.parameters import Json, integer, objects, optional, required
from inferproof_reference.refusals import invalid

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANY_OBJECT = {"type": "object", "properties": {"answer": {"type": "string"}, "score": {"type": "integer"}}}


@dataclass(frozen=True)
class ChatRequest:
    messages: list[Json]
    tools: list[Json]
    callable_functions: list[Json]  # those that tool_choice leaves open
    must_call: bool
    thinks: bool
    several_calls: bool
    schema: Json | None
    top_logprobs: int | None  # None: no logprobs


def read_chat(body: Json, vision: bool) -> ChatRequest:
    messages, tools = objects(body, "messages"), objects(body, "tools")
    if not messages:
        raise invalid("'messages' must hold at least one message.", "messages", code="missing_required_parameter")
    for message in messages:
        _check_message(message, vision)
    if body.get("functions"):
        raise invalid("'functions' is not supported. Use 'tools'.", "functions", code="unsupported_parameter")
    choice = body.get("tool_choice")
    top_logprobs, logprobs = integer(body, "top_logprobs", 0, 20), optional(body, "logprobs", bool)
    if top_logprobs and not logprobs:
        raise invalid("'top_logprobs' needs 'logprobs' to be true.", "top_logprobs")
    return ChatRequest(
        messages=messages,
        tools=tools,
        callable_functions=_left_open(choice, [_function_of(tool) for tool in tools]),
        must_call=choice not in (None, "auto", "none"),
        thinks=optional(body, "reasoning_effort", str) != "none",
        several_calls=optional(body, "parallel_tool_calls", bool) is not False and not isinstance(choice, dict),
        schema=_response_schema(optional(body, "response_format", dict)),
        top_logprobs=(top_logprobs or 0) if logprobs else None,
    )


def _check_message(message: Json, vision: bool) -> None:
    role, content = message.get("role"), message.get("content")
    if role not in _ROLES:
        raise invalid(f"A message's role must be one of: {', '.join(_ROLES)}.", "messages")
    calls = objects(message, "tool_calls")
    for call in calls:
        function = required(call, "function", dict)
        required(function, "name", str)
        required(function, "arguments", str)
    if role == "tool":
        required(message, "tool_call_id", str)
    if isinstance(content, list):
        for part in objects(message, "content"):
            if part.get("type") == "image_url":
                if not vision:
                    raise invalid("This model does not support images.", "messages", code="unsupported_value")
                required(required(part, "image_url", dict), "url", str)
                continue
            if part.get("type") not in ("text", "refusal"):
                raise invalid("This model does not support content parts other than text and images.", "messages")
            optional(part, "text", str)
            required(part, part["type"], str)
    elif not isinstance(content, str) and not (content is None and role == "assistant"):
        raise invalid("A message's content must be a string or an array of parts.", "messages", code="invalid_type")


def _function_of(tool: Json) -> Json:
    if tool.get("type") != "function":
        raise invalid("Only tools of type 'function' are supported.", "tools")
    function: Json = required(tool, "function", dict)
    if not _FUNCTION_NAME.fullmatch(required(function, "name", str)):
        raise invalid(f"A function's name must match {_FUNCTION_NAME.pattern}.", "tools")
    check_schema(optional(function, "parameters", dict) or {}, "tools")
    return function


def _left_open(choice: Any, functions: list[Json]) -> list[Json]:
    if choice in (None, "auto", "none"):
        return [] if choice == "none" else functions
    if isinstance(choice, dict):
        name = required(required(choice, "function", dict), "name", str)
        functions = [function for function in functions if function["name"] == name]
    elif choice != "required":
        raise invalid("'tool_choice' must be none, auto, required or a function.", "tool_choice")
    if not functions:
        raise invalid("'tool_choice' asks for a function that is not in 'tools'.", "tool_choice")
    return functions


def _response_schema(response_format: Json | None) -> Json | None:
    match "text" if response_format is None else response_format.get("type"):
        case "text":
            return None
        case "json_object":
            return _ANY_OBJECT
        case "json_schema" if response_format:
            schema: Json = optional(required(response_format, "json_schema", dict), "schema", dict) or _ANY_OBJECT
            check_schema(schema, "response_format")
            return schema
    raise invalid("The response format must be text, json_object or json_schema.", "response_format")
