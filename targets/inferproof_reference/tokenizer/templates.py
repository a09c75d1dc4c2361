"""Chat templates: the text that the engine makes of a conversation."""

import contextlib
import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from inferproof_reference.call import Json
from inferproof_reference.refusals import invalid

Template = Callable[[list[Json], list[Json] | None], str]


def text_of(content: str | list[Json] | None, separator: str = "\n") -> str:
    if isinstance(content, list):
        parts = [part for part in content if part["type"] in ("text", "refusal")]
        return separator.join(part[part["type"]] for part in parts)
    return content or ""


def with_both_reasoning_fields(message: Json) -> Json:
    """vLLM reads the one, and most templates the other."""
    return message | {"reasoning": message["reasoning_content"]} if "reasoning_content" in message else message


def plain_template(messages: list[Json], tools: list[Json] | None) -> str:
    """For a model that has no template: one line for each message."""
    lines = [json.dumps(tools, ensure_ascii=False)] if tools else []
    for message in messages:
        calls = "".join(f" {call['function']}" for call in message.get("tool_calls") or ())
        lines.append(f"{message['role']}: {text_of(message.get('content'))}{calls}")
    return "\n".join([*lines, "assistant:"])


def jinja_template(source: str, tool_source: str | None, special_tokens: dict[str, str]) -> Template:
    """A Hugging Face chat template, given the same helpers and inputs as vLLM gives it."""
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals |= special_tokens
    environment.globals |= {"raise_exception": raise_exception, "strftime_now": lambda f: datetime.now().strftime(f)}
    plain, with_tools = (environment.from_string(_without_masks(text)) for text in (source, tool_source or source))

    def render(messages: list[Json], tools: list[Json] | None) -> str:
        turns = [_turn(message) for message in messages]
        tools = [_with_every_field(tool) for tool in tools] if tools else None
        try:
            return (with_tools if tools else plain).render(messages=turns, tools=tools, add_generation_prompt=True)
        except (TemplateError, TypeError, ValueError) as error:
            message = f"The model's chat template refuses these messages: {error}"
            raise invalid(message, "messages", stage="tokenizer") from None

    return render


def _without_masks(source: str) -> str:
    """`generation` blocks only mark text for training; they render as their content."""
    source = re.sub(r"(\{%-?\s*)generation(\s*-?%\})", r"\1if true\2", source)
    return re.sub(r"(\{%-?\s*)endgeneration(\s*-?%\})", r"\1endif\2", source)


def _with_every_field(tool: Json) -> Json:
    return tool | {"function": dict.fromkeys(["name", "description", "parameters"]) | tool["function"]}


def _turn(message: Json) -> Json:
    turn = with_both_reasoning_fields(message) | {"content": text_of(message.get("content"))}
    if message.get("tool_calls"):
        turn["tool_calls"] = [call | {"function": _with_parsed_arguments(call)} for call in message["tool_calls"]]
    return turn


def _with_parsed_arguments(call: Json) -> Json:
    function: Json = dict(call["function"])
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(function["arguments"] or "{}")
        json.dumps(parsed, ensure_ascii=False).encode()  # fails on half a surrogate pair, as a tokenizer would
        function["arguments"] = parsed
    return function
