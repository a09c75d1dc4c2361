"""Reading vectors as the official client does, and comparing them."""

import base64
import math
import struct
from typing import Any

from inferproof.api.exchange import EMBEDDINGS, Exchange, Request
from inferproof.api.values import as_dict, as_int, as_list

Vector = list[float]
# Batching and padding move the vectors of a quantised model by about a hundredth.
_LEAST_COSINE = 0.97
_LENGTH_SLACK = 0.05


def is_embedding(exchange: Exchange) -> bool:
    return exchange.request.path == EMBEDDINGS and exchange.request.legal and exchange.ok


def input_count(request: Request) -> int:
    inputs = as_list(request.json.get("input"))
    return len(inputs) if inputs and not isinstance(inputs[0], int) else 1


def items(exchange: Exchange) -> list[dict[str, Any]]:
    return [as_dict(item) for item in as_list(as_dict(exchange.reply.json).get("data"))] if exchange.ok else []


def decoded(embedding: Any) -> Vector | None:
    if isinstance(embedding, list):
        return embedding if embedding and all(type(value) in (int, float) for value in embedding) else None
    try:
        packed = base64.b64decode(embedding)
        return list(struct.unpack(f"<{len(packed) // 4}f", packed)) or None
    except (TypeError, ValueError, struct.error):
        return None


def is_sound(vector: Vector) -> bool:
    return all(map(math.isfinite, vector)) and any(vector)


def vectors(exchange: Exchange) -> list[Vector]:
    """In the order of the inputs. Empty unless every input has one that can be read."""
    found = {as_int(item.get("index")): decoded(item.get("embedding")) for item in items(exchange)}
    ordered = [vector for at in range(input_count(exchange.request)) if (vector := found.get(at))]
    return ordered if len(ordered) == input_count(exchange.request) else []


def cosine(one: Vector, other: Vector) -> float:
    scale = math.hypot(*one) * math.hypot(*other)
    return sum(a * b for a, b in zip(one, other, strict=False)) / scale if scale else 0.0


def difference(one: Vector, other: Vector) -> str | None:
    """How two vectors of one text differ beyond rounding; None if they do not."""
    if len(one) != len(other):
        return f"{len(other)} values, not {len(one)}"
    if not cosine(one, other) >= _LEAST_COSINE:
        return f"a cosine similarity of {cosine(one, other):.2f}"
    if not math.isclose(math.hypot(*one), math.hypot(*other), rel_tol=_LENGTH_SLACK):
        return f"a norm of {math.hypot(*other):.3g}, not {math.hypot(*one):.3g}"
    return None
