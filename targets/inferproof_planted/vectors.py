"""An embeddings reply's vectors, however they are encoded."""

import base64
import struct

from inferproof_planted.events import Json


def vector_of(item: Json) -> list[float]:
    embedding: str | list[float] = item["embedding"]
    if isinstance(embedding, list):
        return embedding
    data = base64.b64decode(embedding)
    return list(struct.unpack(f"<{len(data) // 4}f", data))


def packed(vector: list[float], layout: str = "<f") -> str:
    """`layout` is a byte order and a type, as `struct` names them."""
    return base64.b64encode(struct.pack(f"{layout[0]}{len(vector)}{layout[1]}", *vector)).decode()


def set_vector(item: Json, vector: list[float]) -> None:
    item["embedding"] = packed(vector) if isinstance(item["embedding"], str) else vector
