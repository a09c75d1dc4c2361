"""Asking an engine for embeddings."""

import base64
from array import array
from typing import Any

from inferproof_reference.balancer import Replica
from inferproof_reference.call import Json
from inferproof_reference.refusals import invalid
from inferproof_reference.upstream import errors
from inferproof_reference.upstream.client import EngineCall
from inferproof_reference.upstream.dialect import usage_of


async def fetch_vectors(
    engine: EngineCall, replica: Replica, body: Json, request_id: str
) -> tuple[list["array[float]"], int | None]:
    """One float32 vector for each input, in order, and the engine's count of tokens if it gave one."""
    await engine.send(replica, "embeddings", body | {"encoding_format": "float"}, request_id)
    reply = next(iter(await engine.receive()), {})
    if reply.get("error"):
        raise errors.from_body(reply, "input")
    try:
        vectors = [_vector(item["embedding"]) for item in sorted(reply["data"], key=lambda item: item["index"])]
    except (KeyError, TypeError, ValueError):
        vectors = []
    if len(vectors) != len(body["input"]):
        raise errors.EngineDown("sent a reply of the wrong shape")
    if body.get("dimensions") not in (None, len(vectors[0])):
        raise invalid("This model does not support 'dimensions'.", "dimensions", "unsupported_parameter")
    usage = usage_of(reply.get("usage"))
    return vectors, usage.prompt if usage else None


def _vector(embedding: Any) -> "array[float]":
    return array("f", base64.b64decode(embedding) if isinstance(embedding, str) else embedding)
