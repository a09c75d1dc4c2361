"""Server-sent events, parsed from raw reads so that each event keeps its arrival time."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from inferproof.api.values import parse_json

_LINE_END = re.compile(rb"\r\n|\n|\r")
_PLAIN_EVENT = re.compile(rb"(?:event: ([\w.]+)\n)?data: (.*)\n\n")
_CR = ord("\r")  # `in` finds a number several times as fast
BOM = b"\xef\xbb\xbf"


class Event(NamedTuple):
    """The lines up to a blank line. `data` is None when none of them was a data line."""

    at_s: float
    data: str | None
    name: str | None = None
    other_fields: tuple[tuple[str, str], ...] = ()  # id, retry, and fields that SSE does not know
    json: Any = None  # `data`, parsed

    @property
    def is_done(self) -> bool:
        return self.data is not None and self.data.startswith("[DONE]")


class EventStream(NamedTuple):
    events: tuple[Event, ...]
    comments: tuple[tuple[float, str], ...]
    unfinished: str  # what followed the last blank line, comments apart


def parse_events(
    reads: Iterable[tuple[float, bytes]], on_event: Callable[[Event], None] = lambda _: None
) -> EventStream:
    events: list[Event] = []
    comments: list[tuple[float, str]] = []
    lines: list[str] = []
    pending = bytearray()
    after_cr, first_line = False, True
    for at_s, data in reads:
        if not (pending or lines or _CR in data):  # nearly every read is whole, plain events, so worth a short cut
            start = 0
            while plain := _PLAIN_EVENT.match(data, start):
                name, text, start = plain[1], plain[2].decode(errors="replace"), plain.end()
                events.append(event := Event(at_s, text, name.decode() if name else None, (), _parsed(text)))
                on_event(event)
                after_cr = first_line = False
            data = data[start:]
        if not data:
            continue
        # A CRLF split across two reads is one line end.
        *ended, rest = _LINE_END.split(data[1:] if after_cr and data.startswith(b"\n") else data)
        after_cr = data.endswith(b"\r")
        for piece in ended:
            raw = bytes(pending) + piece
            pending.clear()
            line = (raw.removeprefix(BOM) if first_line else raw).decode(errors="replace")
            first_line = False
            if line.startswith(":"):
                comments.append((at_s, line[1:].strip()))
            elif line:
                lines.append(line)
            elif lines:
                events.append(_event(at_s, lines))
                on_event(events[-1])
                lines = []
        pending += rest
    if pending and not pending.startswith(b":"):
        lines.append(pending.decode(errors="replace"))
    return EventStream(tuple(events), tuple(comments), "\n".join(lines))


def _event(at_s: float, lines: list[str]) -> Event:
    data, name, others = [], None, []
    for line in lines:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if field == "data":
            data.append(value)
        elif field == "event":
            name = value
        else:
            others.append((field, value))
    text = "\n".join(data) if data else None
    return Event(at_s, text, name, tuple(others), None if text is None else _parsed(text))


def _parsed(data: str) -> Any:
    return None if data.startswith("[DONE]") else parse_json(data)
