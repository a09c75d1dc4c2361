"""Schemas whose every instance is short, so that even a model that rambles has to end."""

from inferproof.checks.strategies.schemas import closed, one_of

# It describes no schema, so only enforcement can produce a match.
JSON_ANSWER = "Name a colour briefly, in compact JSON."


# No model guesses these names and values, so a match shows that the schema was enforced.
SIMPLE = closed(zone=one_of("q7", "k2"), lit={"type": "boolean"})
WIDE = closed(größe=one_of("東京 🙂 <a> {b}"), n={"type": "integer", "enum": [-7, 40]})
RECURSIVE = closed(zone=one_of("q7"), kid={"anyOf": [{"$ref": "#"}, {"type": "null"}]})
EVERYDAY = {
    "a schema of the kind that Pydantic writes": closed(
        pet={"$ref": "#/$defs/Pet"},
        tag={"anyOf": [one_of("k2"), {"type": "null"}], "title": "Tag"},
        lit={"type": ["boolean", "null"]},
        pals={"type": "array", "items": {"$ref": "#/$defs/Kind"}},
    )
    | {"$defs": {"Pet": closed(kind={"$ref": "#/$defs/Kind"}), "Kind": one_of("yak", "émeu")}},
    "a nullable enum, with `$schema` as Zod writes it": closed(zone={"type": ["string", "null"], "enum": ["q7", None]})
    | {"$schema": "http://json-schema.org/draft-07/schema#"},
    "a recursive schema": RECURSIVE,
}
# What strict mode forbids: a property that may be left out, and room for others.
OPEN = {"type": "object", "properties": SIMPLE["properties"], "required": ["zone"]}

# Each property has one value, which a parser that guesses types, trims text or counts braces gets wrong.
TYPED = closed(
    name=one_of("12345"),
    arguments=one_of("[true]"),
    e=one_of(""),
    n={"type": "integer", "enum": [2**53 + 1]},
    ok={"type": "boolean", "enum": [False]},
    no={"type": "null"},
    either={"anyOf": [closed(k=one_of("v")), closed(j=one_of("w"))]},
    rows={
        "type": "array",
        "items": closed(x={"type": "number", "enum": [-0.5]}, o=closed()),
        "minItems": 1,
        "maxItems": 1,
    },
)
# Some servers refuse quotes and line ends in an enum.
ESCAPED = closed(code=one_of('  é"}\\n &lt; ```</think></tool_call>,]\n'), **TYPED["properties"])

# Valid, but many servers cannot enforce them.
RARE_KEYWORDS = [
    closed(n={"type": "integer", "minimum": 300, "maximum": 399, "multipleOf": 97}),
    closed(code={"type": "string", "pattern": "^q[0-9]{2}z$", "maxLength": 4}),
    closed(zone=one_of("q7", "k2", "v5") | {"not": {"enum": ["q7", "k2"]}}),
    closed(
        day={"type": "string", "format": "date"},
        cold={"type": "integer", "exclusiveMinimum": -903, "exclusiveMaximum": -901},
        bits={"type": "array", "items": {"type": "boolean"}, "minItems": 4, "maxItems": 4},
    ),
    closed(
        word={"type": "string", "minLength": 13, "maxLength": 14},
        pin={"type": "string", "pattern": r"^\d{2}\.\w$"},
        one={"oneOf": [{"const": "q7"}, {"const": 907}]},
        every={"allOf": [one_of("k2")]},
    ),
    {"type": "array", "prefixItems": [one_of("q7"), {"type": "boolean"}], "minItems": 2, "maxItems": 2},
]
INVALID = {
    "a schema with an unknown type": closed(zone={"type": "strnig"}),
    "a $ref that leads nowhere": closed(zone={"$ref": "#/$defs/Missing"}),
    "a pattern that is no regular expression": closed(zone={"type": "string", "pattern": "(["}),
}
