"""Reaching into Messages replies and streams."""

from inferproof_planted.events import Json


def ending_of(body: Json) -> Json:
    """What holds `stop_reason` in a whole reply or an event; an empty object for the other events."""
    ending: Json = body["delta"] if body.get("type") == "message_delta" else body if "stop_reason" in body else {}
    return ending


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
