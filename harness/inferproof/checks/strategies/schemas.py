"""JSON schemas whose every instance is short, so that even a model that rambles has to end."""

from hypothesis import strategies as st

from inferproof.api.prompt import Json


def closed(**properties: Json) -> Json:
    """An object as strict mode wants it: every property required, and no other allowed."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


# Names that are also keywords trip servers that rewrite schemas.
_NAMES = st.sampled_from(["a", "id", "type", "title", "items", "required", "two words", "名前", "x-y"])
_TEXTS = st.sampled_from(["q7", "", "true", "a b", "é🙂", "<b>", "}", "a/b", "c:\\d", 'say "hi"', "a\nb"])
_LEAVES: st.SearchStrategy[Json] = st.one_of(
    st.just({"type": "boolean"}),
    st.lists(_TEXTS, min_size=1, max_size=2, unique=True).map(lambda texts: one_of(*texts)),
    _TEXTS.map(lambda text: {"type": "string", "const": text}),
    st.integers(-30, 300).map(lambda low: {"type": "integer", "minimum": low, "maximum": low + 3}),
    st.just({"type": "number", "enum": [0.5, -2]}),
    st.just({"type": ["boolean", "null"]}),
)


@st.composite
def schemas(draw: st.DrawFn) -> Json:
    definitions: Json = {}

    def value(depth: int) -> Json:
        kind = draw(st.sampled_from(["leaf", "array", "object", "anyOf", "$ref"] if depth else ["leaf"]))
        if kind == "leaf":
            return draw(_LEAVES)
        inner = value(depth - 1)
        if kind == "array":
            return {"type": "array", "items": inner, "minItems": draw(st.integers(0, 2)), "maxItems": 2}
        if kind == "object":
            return closed(**{draw(_NAMES): inner})
        if kind == "anyOf":
            return {"anyOf": [inner, draw(st.sampled_from([{"type": "null"}, one_of("k2"), closed(j=one_of("w"))]))]}
        name = f"D{len(definitions)}"
        definitions[name] = inner
        return {"$ref": f"#/$defs/{name}"}

    names = draw(st.lists(_NAMES, min_size=1, max_size=2, unique=True))
    root = closed(**{name: value(2) for name in names})
    return root | ({"$defs": definitions} if definitions else {})
