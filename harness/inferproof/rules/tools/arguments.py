"""What is wrong with a call's arguments, and whether a parser or the model is the likelier cause."""

import json
import re
from collections.abc import Iterator
from typing import Any

from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, parse_json
from inferproof.rules.json_text import json_problem


def mishandled(arguments: str, schema: Json | None) -> str | None:
    """Only flaws that come from a parser. Any other may be the model's."""
    text = arguments.strip()
    if text in ("", "null"):
        return "nothing" if schema and schema.get("required") else "nothing in place of {}"
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, str) and isinstance(parse_json(value), dict):
        return "JSON that is encoded twice"
    if isinstance(value, dict) and isinstance(parse_json(text[end:]), dict):
        return "two objects in a row"
    each: Json = (schema or {}) | {"required": []}
    for name, given in as_dict(value).items():
        inner = parse_json(given) if isinstance(given, str) else None
        quoted, unquoted = (json.dumps({name: one}) for one in (given, inner))
        if isinstance(inner, dict | list) and json_problem(quoted, each) and not json_problem(unquoted, each):
            return "an object or list that is encoded as a string"
    return None


def kind_of_mismatch(arguments: str, schema: Json) -> str:
    if problem := mishandled(arguments, schema):
        return problem
    if json_problem(arguments):
        return "not JSON"
    listed = [one for name, one in _leaves(schema) if name in ("enum", "const") and isinstance(one, str)]
    strays = [one for _, one in _leaves(parse_json(arguments)) if one not in listed]
    altered = {_plain(one) for one in strays} & {_plain(one) for one in listed}
    return "an altered value" if altered - {""} else "mismatch"


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else ((name, one) for one in value):
            yield from _leaves(inner, key)
    else:
        yield name, value


def _plain(value: Any) -> str:
    """What survives trimming, a wrong encoding and a change of type."""
    return re.sub(r"[^A-Za-z0-9]", "", str(value))
