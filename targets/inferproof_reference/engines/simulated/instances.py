"""Small JSON values that match a schema, standing in for grammar-constrained decoding."""

import json
import math
import random
import re
from fractions import Fraction
from typing import Any
from urllib.parse import unquote

from rstr.xeger import Xeger

from inferproof_reference.engines.simulated.vocabulary import WIDE_WORDS, WORDS
from inferproof_reference.refusals import invalid

_ATTEMPTS = 20
_MAX_VALUES = 5000
_MAX_STRING = 10_000
_SHALLOW = 4  # below this depth, recursive schemas are steered to their end
_FORMATS = {
    "date-time": "2024-05-17T09:30:00Z",
    "date": "2024-05-17",
    "time": "09:30:00Z",
    "duration": "P3D",
    "email": "someone@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "3f2b8c1e-7d4a-4e6b-9a5c-0d1e2f3a4b5c",
}
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array", "minimum": "number"}


def check_schema(schema: Any, param: str) -> None:
    import jsonschema  # slow to import, and most runs of the engine never need it

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise invalid(f"Invalid schema: {error.message[:200]}.", param) from None
    except RecursionError:
        raise invalid("Invalid schema: it nests too deeply.", param) from None


def instance_of(schema: Any, seed: int, param: str) -> str:
    import jsonschema
    import referencing.exceptions

    # An empty registry, so that a $ref is never fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    chance = random.Random(seed)
    for _ in range(_ATTEMPTS):
        try:
            value = _Builder(schema, chance).build(schema, 0)
            if validator.is_valid(value):
                return json.dumps(value, ensure_ascii=False).encode().decode()
        except (LookupError, TypeError, ValueError, RecursionError, re.error, referencing.exceptions.Unresolvable):
            continue
    raise invalid("The schema is outside the supported subset, or no value matches it.", param)


class _Builder:
    def __init__(self, root: Any, chance: random.Random) -> None:
        self._root, self._chance, self._built = root, chance, 0

    def build(self, schema: Any, depth: int) -> Any:
        self._built += 1
        if self._built > _MAX_VALUES:
            raise ValueError("too large")
        schema = {} if isinstance(schema, bool) else dict(schema)
        if "$ref" in schema:
            return self.build(self._resolved(schema.pop("$ref")) | schema, depth)
        if parts := schema.pop("allOf", None):
            return self.build({key: value for part in [*parts, schema] for key, value in dict(part).items()}, depth)
        if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
            option = self._chance.choice(options) if depth < _SHALLOW else min(options, key=_references)
            return self.build(schema | dict(option), depth)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return self._chance.choice(schema["enum"])
        return self._typed(schema, depth)

    def _resolved(self, reference: str) -> dict[str, Any]:
        if not reference.startswith("#"):
            raise LookupError(reference)
        target = self._root
        for step in unquote(reference).split("/")[1:]:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        return dict(target)

    def _typed(self, schema: dict[str, Any], depth: int) -> Any:
        kind = schema.get("type") or next((kind for key, kind in _IMPLIED_TYPES.items() if key in schema), "string")
        if isinstance(kind, list):
            kind = "null" if depth >= _SHALLOW and "null" in kind else self._chance.choice(kind)
        match kind:
            case "object":
                properties, required = schema.get("properties", {}), schema.get("required", [])
                names = [name for name in properties if depth < _SHALLOW or name in required]
                return {
                    name: self.build(properties.get(name, {}), depth + 1) for name in dict.fromkeys(names + required)
                }
            case "array":
                leading = schema.get("prefixItems", [])
                wanted = 0 if depth >= _SHALLOW else len(leading) or self._chance.randint(1, 2)
                size = min(max(wanted, schema.get("minItems", 0)), schema.get("maxItems", math.inf))
                items = (leading[at] if at < len(leading) else schema.get("items", {}) for at in range(size))
                return [self.build(item, depth + 1) for item in items]
            case "string":
                return self._string(schema)
            case "integer" | "number":
                return self._number(schema, whole=kind == "integer")
            case "boolean":
                return self._chance.random() < 0.5
        return None

    def _string(self, schema: dict[str, Any]) -> str:
        if "pattern" in schema:
            return Xeger(self._chance).xeger(schema["pattern"])
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        word = self._chance.choice(WIDE_WORDS if self._chance.random() < 0.2 else WORDS)
        return word.ljust(min(schema.get("minLength", 0), _MAX_STRING), "a")[: schema.get("maxLength")]

    def _number(self, schema: dict[str, Any], whole: bool) -> int | float:
        def bounds(*keys: str) -> list[Fraction]:
            return [Fraction(str(schema[key])) for key in keys if key in schema]

        lows, highs = bounds("minimum", "exclusiveMinimum"), bounds("maximum", "exclusiveMaximum")
        low = max(lows, default=min([Fraction(100), *highs]) - 100)
        high = min(highs, default=low + 100)
        [step] = bounds("multipleOf") or [Fraction(1) if whole else min(Fraction(1, 2), (high - low) / 4)]
        if whole:
            step = Fraction(step.numerator)
        value = step * self._chance.randint(math.ceil(low / step), math.floor(high / step)) if step else low
        return int(value) if value.denominator == 1 else float(value)


def _references(schema: Any) -> int:
    return json.dumps(schema).count('"$ref"')
