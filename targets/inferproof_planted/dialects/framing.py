"""Legal ways to put the same reply on the wire."""

import random
import re
import zlib

from inferproof_planted import CHAT, LEGACY, Call, Pieces, Reply, dialect

_LINE_END = re.compile(rb"\r\n|\n|\r")


@dialect.wire()
async def sse_multi_line_data(pieces: Pieces, call: Call) -> Pieces:
    """An event's JSON is spread over two data lines."""
    async for piece in pieces:
        yield re.sub(rb"(?m)^data: \{", b"data: {\ndata: ", piece)


@dialect.wire(on=(CHAT, LEGACY))
async def sse_named_events(pieces: Pieces, call: Call) -> Pieces:
    """Each event is named `message`, and states a reconnection time."""
    async for piece in pieces:
        yield b"event: message\nretry: 3000\n" + piece if piece.startswith(b"data:") else piece


@dialect.wire()
async def sse_no_space(pieces: Pieces, call: Call) -> Pieces:
    """No space follows `data:`."""
    async for piece in pieces:
        yield re.sub(rb"(?m)^data: ", b"data:", piece)


@dialect.wire()
async def sse_comments(pieces: Pieces, call: Call) -> Pieces:
    """Comments and spare blank lines stand before, between and after the events."""
    yield b": keep-alive\n\n"
    async for piece in pieces:
        yield b':{"error": "only a comment"}\n' + piece + b"\n"
    yield b": bye\n\n"


@dialect.wire()
async def sse_cr(pieces: Pieces, call: Call) -> Pieces:
    """Lines end with a carriage return."""
    async for piece in pieces:
        yield _LINE_END.sub(b"\r", piece)


@dialect.wire()
async def sse_crlf(pieces: Pieces, call: Call) -> Pieces:
    """Lines end with CRLF."""
    async for piece in pieces:
        yield _LINE_END.sub(b"\r\n", piece)


@dialect.wire()
async def split_at_any_byte(pieces: Pieces, call: Call) -> Pieces:
    """Each event is cut at random, also inside a character or a line end."""
    chance = call.state.setdefault("chance", random.Random(0))
    async for piece in pieces:
        wide = re.search(rb"[\x80-\xbf]", piece)
        at = wide.start() if wide else chance.choice([chance.randrange(len(piece) + 1), len(piece) - 1])
        for part in filter(None, (piece[:at], piece[at:])):
            yield part


@dialect.reply()
def charset_stated(reply: Reply, call: Call) -> None:
    """Content-Type names the charset, in capitals."""
    label = reply.headers.get("content-type", "").partition(";")[0]
    if label in ("application/json", "text/event-stream"):
        reply.headers["content-type"] = f"{label}; charset=UTF-8"


@dialect.reply(on=(CHAT, LEGACY))
def blank_lines_before_json(reply: Reply, call: Call) -> None:
    """Blank lines keep the connection alive until the JSON is ready."""

    async def padded(pieces: Pieces) -> Pieces:
        for _ in range(3):
            yield b"\n"
        async for piece in pieces:
            yield piece

    if reply.ok and not reply.events:
        reply.recoders.append(padded)


@dialect.reply()
def connection_closed(reply: Reply, call: Call) -> None:
    """No connection is used twice."""
    reply.headers["connection"] = "close"


@dialect.reply()
def gzip(reply: Reply, call: Call) -> None:
    """Replies are compressed, streams too, for a client that accepts it."""

    async def compressed(pieces: Pieces) -> Pieces:
        packer = zlib.compressobj(level=1, wbits=31)
        async for piece in pieces:
            yield packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH)
        yield packer.flush()

    if "gzip" in call.headers.get("accept-encoding", ""):
        reply.headers["content-encoding"] = "gzip"
        reply.recoders.append(compressed)
