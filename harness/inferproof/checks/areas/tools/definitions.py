"""Defining functions in each legal way, and in some illegal ones."""

from collections.abc import Sequence

from inferproof.api.exchange import Request
from inferproof.api.prompt import Forced, Json, Tool
from inferproof.checks.areas.tools.offer import offer_of, tool
from inferproof.checks.check import check
from inferproof.checks.packing import GREETING, LENGTHY, WORDS, read_everywhere, serve_together
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.rules.tools import control, conversation

_TEXT = {"type": "string"}
_MANY_TOOLS = 40
_SPELLINGS = {
    "a function without `parameters`": Tool("a"),
    "an empty description, and `{}` as parameters": Tool("b", {}, ""),
    "parameters without `required`": Tool("c", {"type": "object", "properties": {}}),
    "a name of 64 characters with a dash": Tool("2-Get_".ljust(64, "x"), None, 'Die "Zeit":\n時刻 {{ a }}'),
}

# As Pydantic, Zod and MCP servers write them: one property each, and what the root then needs.
_REFERENCES: dict[str, tuple[Json | bool, Json]] = {
    "a list of types": ({"type": ["string", "null"]}, {}),
    "`anyOf` and `$defs`": (
        {"anyOf": [{"$ref": "#/$defs/B"}, {"type": "null"}], "default": None},
        {"$defs": {"B": {"type": "integer", "enum": [1, 2]}}},
    ),
}
_SCHEMAS: dict[str, tuple[Json | bool, Json]] = _REFERENCES | {
    "`allOf`, `definitions` and `$schema`": (
        {"allOf": [{"$ref": "#/definitions/C"}]},
        {"definitions": {"C": _TEXT}, "$schema": "http://json-schema.org/draft-07/schema#"},
    ),
    "a recursive `$ref`": ({"type": "array", "items": {"$ref": "#"}}, {}),
    "`oneOf` and `const`": ({"oneOf": [{"const": 1}, _TEXT]}, {}),
    "an enum of mixed types": ({"enum": ["a", 1.5, True, None]}, {}),
    "a property without a type": ({"description": "Any"}, {}),
    "`true` as a schema": (True, {}),
    "a list of anything": ({"type": "array", "items": {}, "minItems": 1, "uniqueItems": True}, {}),
    "a map": ({"type": "object", "additionalProperties": _TEXT, "propertyNames": _TEXT}, {}),
    "an open object": ({"type": "object"}, {"additionalProperties": True, "required": []}),
    "a `format` and a long `maxLength`": (_TEXT | {"format": "uri", "maxLength": 65536}, {}),
    "a nested, unanchored `pattern`": ({"type": "array", "items": _TEXT | {"pattern": r"\d+\-\w"}}, {}),
    "bounds": ({"type": "number", "exclusiveMinimum": 0, "maximum": 2**53 - 1, "default": 0.5}, {}),
    "properties that are named like keywords": (
        {"type": "object", "properties": dict.fromkeys(("type", "properties", "required"), _TEXT)},
        {},
    ),
}
_PLACES = ("a tool's description", "a parameter", "a nested parameter", "a list's items", "an option in `$defs`")


def _with_schemas(names: Sequence[str]) -> Tool:
    root: Json = {"type": "object", "properties": {}}
    for letter, name in zip("abcdefghijklmnopqrstuvwxyz", names, strict=False):
        root["properties"][letter], needed = _SCHEMAS[name]
        root |= needed
    return tool("get_time", parameters=root)


def _described(texts: dict[str, str]) -> Tool:
    own, flat, nested, item, option = (_TEXT | {"description": texts[place]} for place in _PLACES)
    properties = {
        "a": flat,
        "b": {"type": "object", "properties": {"c": nested}},
        "d": {"type": "array", "items": item},
        "e": {"$ref": "#/$defs/E"},
    }
    parameters = {"type": "object", "properties": properties, "$defs": {"E": {"anyOf": [option, {"type": "null"}]}}}
    return tool("get_time", description=own["description"], parameters=parameters)


@check(
    [
        *(conversation.definition_spellings, conversation.parameter_schemas, conversation.definitions_counted),
        control.invalid_refused,
    ],
    each_route=True,
)
def tool_definitions(probe: Probe) -> None:
    """Define functions in each legal way, and in some illegal ones."""
    offer = offer_of(probe)
    first, prompt = tool("ping"), GREETING
    fields: Json = {}

    def beside(*others: Tool) -> Request:
        return offer.brief(prompt, [first, *others], **fields)

    if not (short := probe.send(beside(tool("get_time")))).ok:
        fields = offer.forcing("ping")
        if not (fields and (short := probe.send(beside(tool("get_time")))).ok):
            return
    serve_together(
        probe,
        conversation.definition_spellings,
        list(_SPELLINGS),
        lambda names: beside(*(_SPELLINGS[name] for name in names)),
    )
    refused = serve_together(
        probe, conversation.parameter_schemas, list(_SCHEMAS), lambda names: beside(_with_schemas(names))
    )
    # A forced call is compiled into a grammar, which has to keep the definitions within reach.
    if not refused and offer.forces:
        forced = probe.send(offer.brief(prompt, [first, _with_schemas(list(_REFERENCES))], tool_choice="required"))
        if forced.ok or probe.send(forced.request.changed(tools=[first])).ok:
            probe.judge(conversation.parameter_schemas, forced, spelling="`$defs`, when a call is required")
    counted = probe.score(conversation.definitions_counted)
    read_everywhere(probe, conversation.definitions_counted, _PLACES, lambda texts: beside(_described(texts)))
    if not (counted.held or counted.broken):  # a small window has no room for the nested definition
        long = probe.send(beside(tool("get_time", description=LENGTHY)))
        probe.judge(conversation.definitions_counted, short, long, where=_PLACES[0], words=WORDS)
    if probe.thorough:
        many = probe.send(beside(*(tool(f"f{at}") for at in range(_MANY_TOOLS))))
        probe.judge(control.no_crash, many)

    invalid = {"a function without a name": offer.brief(prompt, [first]).respelt(b'"name":"ping",', b"")}
    if not probe.broken(control.choice):
        invalid |= {
            "a tool_choice of a function that is not offered": offer.brief(prompt, [first], tool_choice=Forced("pong")),
            "an unknown tool_choice": offer.brief(prompt, [first]).with_fields(tool_choice="sometimes"),
            "a required call without tools": offer.brief(prompt, [], tool_choice="required"),
        }
    for what, request in invalid.items():
        probe.judge(control.invalid_refused, send_invalid(probe, request), what=what)
