"""What must follow when a part of a request goes, so that a smaller request has no flaw of the shrinker's making.

A flaw that the original has is left alone: it may be the very cause.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, as_list, as_str, dicts
from inferproof.checks.shrinking.outline import CONVERSATIONS, SCHEMA_FIELDS

_ONLY_WITH = {
    "stream_options": "stream",
    "tool_choice": "tools",
    "parallel_tool_calls": "tools",
    "function_call": "functions",
    "top_logprobs": "logprobs",
}
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "id")


class Repairs:
    def __init__(self, original: Json, filler: str) -> None:
        self._original, self._filler = original, filler
        self._paired = {name for name, count in _call_ids(original).items() if count > 1}
        self._definitions, self._tools = _definitions(original), _tool_names(original)
        self._properties = {name for one in _objects(original) for name in as_dict(one.get("properties"))}

    def apply(self, body: Json) -> Json:
        """Changes `body`, and returns it."""
        for name, needs in _ONLY_WITH.items():
            if needs in self._original and needs not in body:
                body.pop(name, None)
        if _tool_names(body.get("tool_choice")) & (self._tools - _tool_names(body.get("tools"))):
            del body["tool_choice"]
        for schema in _schemas(body):
            self._mend_schema(schema)
        for name in CONVERSATIONS:
            if (before := as_list(self._original.get(name))) and before == dicts(before):
                alone = {one for one, count in _call_ids(body).items() if count == 1} & self._paired
                turns = [turn for turn in _without_calls(body[name], alone) if turn in before or _says_something(turn)]
                body[name] = self._with_user(turns, before)
        return body

    def _mend_schema(self, root: Json) -> None:
        lost = self._definitions - _definitions(root)
        for schema in list(_objects(root)):
            if as_str(schema.get("$ref")).rpartition("/")[2] in lost:
                schema.clear()
                schema["type"] = "string"
            if isinstance(schema.get("required"), list) and isinstance(schema.get("properties"), dict):
                removed = self._properties - schema["properties"].keys()
                schema["required"] = [name for name in schema["required"] if as_str(name) not in removed]

    def _with_user(self, turns: list[Json], before: list[Json]) -> list[Json]:
        """The user has the first word and does not leave the last to the assistant, where that was so."""
        plain = {"role": "user", "content": self._filler}
        start = _instructions(turns)
        if _role(before[_instructions(before) :]) == "user" and _role(turns[start:]) != "user":
            turns.insert(start, plain)
        if not turns or (_role(turns[-1:]) == "assistant" and _role(before[-1:]) != "assistant"):
            turns.append(plain)
        return turns


def _role(turns: list[Json]) -> Any:
    return turns[0].get("role") if turns else None


def _instructions(turns: list[Json]) -> int:
    return next((at for at, turn in enumerate(turns) if turn.get("role") not in ("system", "developer")), len(turns))


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else as_list(value):
        yield from _objects(inner)


def _schemas(body: Json) -> list[Json]:
    holders = _objects({name: value for name, value in body.items() if name not in CONVERSATIONS})
    found = [as_dict(one.get(name)) for one in holders for name in SCHEMA_FIELDS]
    inner = {id(one) for schema in found for one in _objects(list(schema.values()))}
    return [schema for schema in found if id(schema) not in inner]


def _definitions(value: Json) -> set[str]:
    return {name for one in _objects(value) for key in ("$defs", "definitions") for name in as_dict(one.get(key))}


def _tool_names(value: Any) -> set[str]:
    return {as_str(one.get("name")) for one in _objects(value)} - {""}


def _call_id(item: Any) -> str:
    return next((name for key in _CALL_IDS if (name := as_str(as_dict(item).get(key)))), "")


def _call_ids(body: Json) -> Counter[str]:
    return Counter(filter(None, map(_call_id, _objects([body.get(name) for name in CONVERSATIONS]))))


def _without_calls(value: Any, ids: set[str]) -> Any:
    """A call goes with its result, and a result with its call."""
    if isinstance(value, list):
        return [_without_calls(item, ids) for item in value if _call_id(item) not in ids]
    if not isinstance(value, dict):
        return value
    kept = {name: _without_calls(inner, ids) for name, inner in value.items()}
    return {name: inner for name, inner in kept.items() if inner != [] or value[name] == []}


def _says_something(turn: Json) -> bool:
    if turn.get("role") == "assistant":
        return bool(turn.get("content") or turn.get("tool_calls") or turn.get("function_call"))
    return "role" not in turn or "content" in turn
