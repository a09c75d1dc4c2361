"""Changing a choice's whole text and finish, whether it is streamed or not."""

from collections.abc import Callable

from inferproof_planted.choices import choices_of, set_text, text_of
from inferproof_planted.events import Event, Json
from inferproof_planted.reply import Reply


async def rewrite_choices(reply: Reply, change: Callable[[str, str], tuple[str, str]]) -> Reply:
    """`change` maps (text, finish reason) to new ones. A stream is held until it ends, and keeps its chunks."""
    bodies: list[Event] = [reply.body]
    if reply.events is not None:
        bodies = [event async for event in reply.events]
        reply.events = Reply.stream(bodies).events
    by_index: dict[int, list[Json]] = {}
    for choice in choices_of(*bodies):
        by_index.setdefault(choice["index"], []).append(choice)
    for pieces in by_index.values():
        last = pieces[-1]
        text, last["finish_reason"] = change("".join(map(text_of, pieces)), last.get("finish_reason") or "stop")
        for piece in pieces:
            size = len(text) if piece is last else len(text_of(piece))
            if size or text_of(piece):
                set_text(piece, text[:size])
            text = text[size:]
    return reply
