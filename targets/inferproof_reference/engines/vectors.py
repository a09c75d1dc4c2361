"""The embeddings API, apart from the model: reading the inputs and writing the reply."""

import base64
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from inferproof_reference.refusals import invalid

MAX_INPUTS = 2048


def token_lists(body: dict[str, Any], name: str, encode: Callable[[str], list[int]], n_vocab: int) -> list[list[int]]:
    """A string, strings, tokens or lists of tokens, each as its tokens."""
    value = body.get(name)
    is_batch = isinstance(value, list) and value and isinstance(value[0], str | list)
    items: list[Any] = value if is_batch and value else [value]
    if len(items) > MAX_INPUTS:
        raise invalid(f"'{name}' can hold at most {MAX_INPUTS} items.", name)
    lists = [encode(item) if isinstance(item, str) and item else item for item in items]
    for tokens in lists:
        if not isinstance(tokens, list) or not tokens or not all(type(token) is int for token in tokens):
            raise invalid(f"'{name}' must be a string, strings, tokens or lists of tokens, none of them empty.", name)
        if min(tokens) < 0 or max(tokens) >= n_vocab:
            raise invalid(f"Token ids run from 0 to {n_vocab - 1}.", name)
    return lists


def wants_base64(body: dict[str, Any]) -> bool:
    if body.get("encoding_format") not in (None, "float", "base64"):
        raise invalid("'encoding_format' must be float or base64.", "encoding_format")
    return body.get("encoding_format") == "base64"


def embedding_list(model: str, vectors: Iterable[Sequence[float]], tokens: int, *, as_base64: bool) -> dict[str, Any]:
    data = []
    for index, vector in enumerate(vectors):
        layout = f"<{len(vector)}f"
        packed = struct.pack(layout, *vector)  # both encodings carry the same 32-bit values
        embedding = base64.b64encode(packed).decode() if as_base64 else struct.unpack(layout, packed)
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    return {"object": "list", "data": data, "model": model, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
