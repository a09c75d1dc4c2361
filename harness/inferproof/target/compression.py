"""How a long request body is stored as text. Masking has to see through it."""

import base64
import zlib
from typing import Final

COMPRESSED: Final = "zlib+base64"
MAX_BODY_BYTES = 64 << 20


def compress(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 9)).decode()


def decompress(text: str) -> bytes | None:
    """None where it is damaged."""
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), MAX_BODY_BYTES)
    except (ValueError, zlib.error):
        return None
