"""A Responses request's tools as plain functions, which are all that an engine knows, and their calls back again."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Json, json_object
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.validation import Function, FunctionName, NonEmpty, Shape
from inferproof_reference.refusals import invalid

# Tools that OpenAI runs, or trains its models for. Agents offer them by default, so they are left out, not refused.
BUILT_IN = (
    *("web_search", "file_search", "tool_search", "code_interpreter", "image_generation", "computer", "mcp"),
    *("shell", "local_shell", "apply_patch", "programmatic_tool_calling"),
)
MAX_NAME = 64


class Custom(Shape):
    """A tool that takes free text."""

    name: FunctionName
    description: str | None = None
    format: Json | None = None


class Namespace(Shape):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
    description: str | None = None
    tools: list[Json]


class Named(Shape):
    type: Literal["function", "custom"]
    name: NonEmpty
    namespace: str | None = None


class Allowed(Shape):
    mode: Literal["auto", "required"]
    tools: list[Json]


@dataclass(frozen=True, slots=True)
class Origin:
    """The caller's tool that a function stands for."""

    name: str
    namespace: str | None = None
    custom: bool = False


def function_name(name: str, namespace: str | None) -> str:
    full = f"{namespace}__{name}" if namespace else name
    if len(full) <= MAX_NAME:
        return full
    return f"{hashlib.sha256(full.encode()).hexdigest()[:8]}_{full[9 - MAX_NAME :]}"


def custom_arguments(text: str) -> str:
    return json.dumps({"input": text}, ensure_ascii=False)


def custom_input(arguments: str) -> str:
    text = (json_object(arguments) or {}).get("input")
    return text if isinstance(text, str) else arguments


class Tools:
    def __init__(self) -> None:
        self.offered: list[Json] = []  # as the response lists them
        self._functions: list[Json] = []
        self._origins: dict[str, Origin] = {}

    def origin(self, function: str) -> Origin:
        return self._origins.get(function) or Origin(function)

    def add(self, tools: list[Json], place: str, namespace: Namespace | None = None) -> None:
        for index, tool in enumerate(tools):
            at, kind = f"{place}[{index}]", tool.get("type")
            if kind == "function":
                function = validation.check(tool, Function, at)
                validation.check_schema(function.parameters or {}, f"{at}.parameters")
                tool = {"type": kind} | function.model_dump()
                self._add(function, namespace, at, custom=False)
            elif kind == "custom":
                self._add(_as_function(validation.check(tool, Custom, at)), namespace, at, custom=True)
            elif kind == "namespace" and namespace is None:
                group = validation.check(tool, Namespace, at)
                self.add(group.tools, f"{at}.tools", group)
            elif isinstance(kind, str) and kind.startswith(BUILT_IN):
                continue
            else:
                kinds = "'function' or 'custom'" if namespace else "'function', 'custom' or 'namespace'"
                raise invalid(f"Invalid '{at}.type': it should be {kinds}.", f"{at}.type")
            if namespace is None:
                self.offered.append(tool)

    def _add(self, function: Function, namespace: Namespace | None, place: str, *, custom: bool) -> None:
        origin = Origin(function.name, namespace.name if namespace else None, custom)
        fields = function.model_dump() | {"name": function_name(origin.name, origin.namespace)}
        if self._origins.setdefault(fields["name"], origin) != origin:
            raise invalid(f"{place!r} cannot be told from an earlier tool. Rename one.", f"{place}.name")
        if namespace and namespace.description:
            fields["description"] = f"{namespace.description}\n{function.description or ''}".strip()
        self._functions.append(fields)

    def chat_fields(self, choice: str | Json) -> Json:
        functions = self._functions
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            allowed = validation.check(choice, Allowed, "tool_choice")
            chosen = [tool for tool in allowed.tools if not str(tool.get("type")).startswith(BUILT_IN)]
            names = [self._chosen(tool, "tool_choice.tools") for tool in chosen]
            functions, choice = [function for function in functions if function["name"] in names], allowed.mode
        elif isinstance(choice, dict):
            choice = {"type": "function", "function": {"name": self._chosen(choice, "tool_choice")}}
        return {"tools": [{"type": "function", "function": function} for function in functions], "tool_choice": choice}

    def _chosen(self, choice: Json, place: str) -> str:
        if str(choice.get("type")).startswith(BUILT_IN):
            raise invalid(f"{place!r} asks for a built-in tool, and this endpoint runs none.", "tool_choice")
        named = validation.check(choice, Named, place)
        for function, origin in sorted(self._origins.items(), key=lambda item: item[1].namespace is not None):
            if origin.name == named.name and named.namespace in (None, origin.namespace):
                return function
        raise invalid(f"{place!r} names a tool that is not in 'tools'.", "tool_choice")


def _as_function(tool: Custom) -> Function:
    grammar = (tool.format or {}).get("definition")
    text: Json = {"type": "string"} | ({"description": f"It must match this grammar:\n{grammar}"} if grammar else {})
    parameters = {"type": "object", "properties": {"input": text}, "required": ["input"], "additionalProperties": False}
    return Function(name=tool.name, description=tool.description, parameters=parameters)
