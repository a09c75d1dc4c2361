"""A request's body as a tree, and which of its parts a well-formed request can do without."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from inferproof.api.routes import CAP_FIELDS
from inferproof.api.values import parse_json

CONVERSATIONS = ("messages", "input")
_TOP_LEVEL = {"model", "prompt", *CONVERSATIONS, *CAP_FIELDS}  # without its cap a call could cost anything
_NEEDED = {
    *("role", "content", "type", "name", "text", "id", "call_id", "tool_call_id", "tool_use_id", "function"),
    *("arguments", "input", "output", "input_schema", "json_schema", "schema", "image_url", "url", "source"),
    *("data", "media_type", "thinking", "signature", "summary", "budget_tokens", "format", "tools", "file"),
}
_NEEDED_IN_SCHEMA = {"type", "items", "properties", "$ref", "anyOf", "oneOf", "allOf"}
_NEEDED_IF_STRICT = {"required", "additionalProperties"}
SCHEMA_FIELDS = ("parameters", "input_schema", "schema")
_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_FREE_TEXT = {"content", "text", "description", "instructions", "system", "prompt", "input", "output"}
_MAY_BE_EMPTY = {*CONVERSATIONS, "required", "summary"}
_WORD = re.compile(r"\s*\S{1,32}|\s+")


class Kind(Enum):
    BODY = auto()
    API = auto()  # an object or list that the API defines
    SCHEMA = auto()
    NAMED_SCHEMAS = auto()  # its keys are the caller's own names, not keywords
    DATA = auto()  # the arguments of a call
    WORD = auto()


class Emptied(Exception):
    """A list lost its last item. Only leaving out the whole list is well-formed."""


@dataclass(eq=False)
class Node:
    value: Any
    kind: Kind = Kind.BODY
    name: str = ""  # its key, or the key of the list that holds it

    @cached_property
    def size(self) -> int:
        return len(self.name) + len(json.dumps(self.value))

    @cached_property
    def _opened(self) -> Any:
        """Arguments are JSON inside a string."""
        inner = parse_json(self.value) if self.name == "arguments" and isinstance(self.value, str) else None
        return inner if isinstance(inner, dict) else self.value

    @cached_property
    def parts(self) -> list["Node"]:
        value = self._opened
        if isinstance(value, dict):
            return [Node(inner, self._kind_of(name, inner), name) for name, inner in value.items()]
        if isinstance(value, list):
            return [Node(inner, self.kind, f"{self.name}[]") for inner in value]
        free = self.kind is Kind.DATA or self.name.removesuffix("[]") in _FREE_TEXT
        return [Node(word, Kind.WORD) for word in _WORD.findall(value)] if free and isinstance(value, str) else []

    def _kind_of(self, name: str, value: Any) -> Kind:
        if self.kind is Kind.SCHEMA:
            return Kind.NAMED_SCHEMAS if name in _NAMED_SCHEMAS else Kind.SCHEMA
        if self.kind is Kind.DATA or name == "arguments" or (name == "input" and isinstance(value, dict)):
            return Kind.DATA
        return Kind.SCHEMA if self.kind is Kind.NAMED_SCHEMAS or name in SCHEMA_FIELDS else Kind.API

    def groups(self, gone: Collection["Node"], keep: Collection[str], *, strict: bool) -> Iterator[list["Node"]]:
        """The siblings that may go: its own parts, and those inside the parts that must stay."""
        needed = {
            Kind.BODY: {*_TOP_LEVEL, *keep},
            Kind.API: _NEEDED,
            Kind.SCHEMA: _NEEDED_IN_SCHEMA | (_NEEDED_IF_STRICT if strict else set()),
        }.get(self.kind, set())
        left = [part for part in self.parts if part not in gone]
        if optional := [part for part in left if part.name not in needed]:
            yield optional
        for part in left:
            if part.name in needed and part.name != "required":  # that list follows the properties
                yield from part.groups(gone, keep, strict=strict)

    def without(self, gone: Collection["Node"], filler: str) -> Any:
        """A copy of its value. `filler` stands for a text of which nothing is left."""
        if not vars(self).get("parts"):
            return json.loads(json.dumps(self.value)) if isinstance(self.value, dict | list) else self.value
        left = [(part.name, part.without(gone, filler)) for part in self.parts if part not in gone]
        if self._opened is not self.value:
            return self.value if dict(left) == self._opened else json.dumps(dict(left), ensure_ascii=False)
        if isinstance(self.value, dict):
            return dict(left)
        if isinstance(self.value, str):
            text = "".join(word for _, word in left)
            return text if text == self.value else text.strip() or filler
        if left or self.name in _MAY_BE_EMPTY:
            return [value for _, value in left]
        if self.name in _FREE_TEXT:
            return filler
        raise Emptied
