"""JSON that a model wrote: reading it as a client would, and holding it against a schema."""

import json
import re
from typing import Any

from inferproof.rules.rule import shown


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def json_problem(text: str, schema: dict[str, Any] | None = None) -> str | None:
    """Why the text is not one JSON value that matches the schema; None if it is."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        return f"{shown(text)}, which is not JSON ({error})"
    if not schema:
        return None
    import jsonschema  # slow to import, and a load test never needs it
    import referencing

    formats = jsonschema.FormatChecker(())
    # Only its layout: no grammar knows how many days a month has.
    formats.checks("date")(lambda value: not isinstance(value, str) or bool(_DATE.fullmatch(value)))
    # An empty registry, so that a $ref is never fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry(), format_checker=formats)
    mismatch = jsonschema.exceptions.best_match(validator.iter_errors(value))
    return None if mismatch is None else f"{shown(text)}: at {mismatch.json_path}, {mismatch.message[:160]}"


def may_be_unfinished(text: str) -> bool:
    """Whether more text could still make one JSON value of this. When in doubt, it could."""
    text = text.strip()
    if text[:1] in ("{", "[", '"'):
        try:
            return _DECODER.raw_decode(text)[1] == len(text)
        except (ValueError, RecursionError):
            return True
    return any(word.startswith(text) for word in ("true", "false", "null")) or not text.strip("-+.eE0123456789")


def canonical(text: str) -> str:
    """The same text for the same value, however it is spaced, ordered or escaped. Anything else stays as it is."""
    return text if json_problem(text) else json.dumps(json.loads(text), ensure_ascii=False, sort_keys=True)
