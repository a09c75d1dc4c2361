"""Reaching into Messages requests, replies and streams."""

from collections.abc import Iterator
from typing import Any

from inferproof_planted.events import Json


def objects_in(value: Any) -> Iterator[Json]:
    """Every object in a body, at any depth."""
    if isinstance(value, dict):
        yield value
    for inner in list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def of_type(value: Any, kind: str) -> list[Json]:
    return [one for one in objects_in(value) if one.get("type") == kind]


def ending_of(body: Json) -> Json:
    """What holds `stop_reason` in a whole reply or an event; an empty object for the other events."""
    ending: Json = body["delta"] if body.get("type") == "message_delta" else body if "stop_reason" in body else {}
    return ending


def drop(events: list[Json], kind: str) -> None:
    events[:] = [event for event in events if event.get("type") != kind]


def open_with(events: list[Json], block: Json, *deltas: Json) -> None:
    """Put a block before the others of a stream."""
    for event in events:
        if "index" in event:
            event["index"] += 1
    events[1:1] = [
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]
