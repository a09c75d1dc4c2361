"""Checksums of a call's text up to fixed places. Two calls share a prefix as far as their checksums agree."""

import itertools
import zlib
from bisect import bisect_right

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Image, Part, Reasoning, Text, ToolCall, ToolResult, Turn

_LEAST_STEP = 32  # bytes: about half a block of an engine's cache
_MOST_BYTES = 64 << 20
# They lie 0.5% apart in a long prompt, so that a full window takes about a thousand.
PLACES = list(
    itertools.takewhile(
        lambda place: place < _MOST_BYTES,
        itertools.accumulate(itertools.count(), lambda at, _: at + max(_LEAST_STEP, at // 200), initial=_LEAST_STEP),
    )
)


def prefix_marks(exchange: Exchange) -> tuple[list[int], int, int]:
    """The checksums, the bytes of the prompt, and those with the reply, which an engine keeps too."""
    request, choices = exchange.request, exchange.reply.choices
    tools = "".join(f"{tool.name}{tool.description}{tool.parameters}" for tool in request.prompt.tools)
    prompt = (tools + "".join(map(_turn, request.prompt.turns))).encode(errors="replace")
    said = choices[0].text if choices and not choices[0].reasoning else ""  # reasoning is not sent back
    text = memoryview(prompt + _turn(Turn("assistant", said)).encode(errors="replace") * bool(said))
    mark, start, marks = zlib.crc32(f"{request.path} {request.prompt.model}".encode(errors="replace")), 0, []
    for place in PLACES[: bisect_right(PLACES, len(text))]:
        marks.append(mark := zlib.crc32(text[start:place], mark))
        start = place
    return marks, len(prompt), len(text)


def _turn(turn: Turn) -> str:
    """Without its role, so that a route that has none gives the same text."""
    return "".join(map(_part, turn.parts)) + "\n"


def _part(part: Part) -> str:
    match part:
        case Text() | Reasoning():
            return part.text
        case Image():
            return str(zlib.crc32(part.data.encode(errors="replace")))
        case ToolCall():
            return part.name + part.arguments
        case ToolResult():
            return _turn(Turn("tool", part.content))
