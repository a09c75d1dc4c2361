"""A stream as a run of events: JSON objects that can be edited, and bytes that are sent as they are."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

import orjson

Json = dict[str, Any]
Event = Json | bytes
Events = AsyncIterator[Event]

DONE = b"data: [DONE]\n\n"
_LINE_END = re.compile(rb"\r\n?")


class Cut(Exception):
    """Raise it in a hook to drop the client's connection, after whatever has been sent."""


def parse_object(data: bytes) -> Json | None:
    try:
        value = orjson.loads(data)
        orjson.dumps(value)  # it reads deeper nesting than it writes
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return value if isinstance(value, dict) else None


def encode(event: Event) -> bytes:
    """An object with a `type`, as in the Responses API, is also named in an `event:` line."""
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n".encode() if isinstance(event.get("type"), str) else b""
    return name + b"data: " + orjson.dumps(event) + b"\n\n"


async def decode(reads: AsyncIterable[bytes]) -> Events:
    pending, after_cr = b"", False
    async for read in reads:
        fresh = read.removeprefix(b"\n") if after_cr else read
        after_cr = read.endswith(b"\r")
        *blocks, pending = (pending + _LINE_END.sub(b"\n", fresh)).split(b"\n\n")
        for block in blocks:
            yield _event(block)
    if pending:
        yield pending


def _event(block: bytes) -> Event:
    data = b"\n".join(line[5:].removeprefix(b" ") for line in block.split(b"\n") if line.startswith(b"data:"))
    if data == b"[DONE]":
        return DONE
    parsed = parse_object(data)
    return block + b"\n\n" if parsed is None else parsed
