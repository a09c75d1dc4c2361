"""Faults in how a stream is framed, labelled and paced."""

import asyncio

import orjson

from inferproof_planted import (
    DONE,
    LEGACY,
    TEXT,
    Call,
    Events,
    Pieces,
    Reply,
    choices_of,
    defect,
    encode,
    having,
    text_of,
)

_FAILURE = b'{"message":"The engine failed.","type":"server_error"}'


@defect.reply("streaming.content-type", on=TEXT)
def stream_labelled_json(reply: Reply, call: Call) -> None:
    """A stream is labelled application/json."""
    if reply.events:
        reply.headers["content-type"] = "application/json"


@defect.reply("streaming.content-type", on=LEGACY)
def legacy_stream_labelled_latin1(reply: Reply, call: Call) -> None:
    """A legacy stream claims to be in ISO-8859-1."""
    if reply.events:
        reply.headers["content-type"] = "text/event-stream; charset=ISO-8859-1"


@defect.around("streaming.content-type", on=TEXT)
async def stream_ignored(call: Call) -> Reply:
    """`stream: true` gets a plain JSON body."""
    return await (call.forward(stream=None, stream_options=None) if call.streamed else call.forward())


@defect.wire("streaming.encoding")
async def byte_order_mark(pieces: Pieces, call: Call) -> Pieces:
    """A stream starts with a byte-order mark."""
    yield b"\xef\xbb\xbf"
    async for piece in pieces:
        yield piece


@defect.wire("streaming.encoding")
async def stream_in_latin1(pieces: Pieces, call: Call) -> Pieces:
    """A stream is written in Latin-1."""
    async for piece in pieces:
        yield piece.decode().encode("latin-1", "replace")


@defect.stream("streaming.event-end")
async def last_event_unfinished(events: Events, call: Call) -> Events:
    """No blank line follows [DONE]."""
    async for event in events:
        yield DONE[:-1] if event == DONE else event


@defect.wire("streaming.event-end")
async def single_line_ends(pieces: Pieces, call: Call) -> Pieces:
    """Events are separated by one line end, not a blank line."""
    async for piece in pieces:
        yield piece[:-1]


@defect.stream("streaming.event-data")
async def empty_keep_alive(events: Events, call: Call) -> Events:
    """A keep-alive is an event with empty data."""
    yield b"data:\n\n"
    async for event in events:
        yield event


@defect.stream("streaming.event-data", on=LEGACY)
async def ping_event(events: Events, call: Call) -> Events:
    """A legacy stream opens with an event that has only a name."""
    yield b"event: ping\n\n"
    async for event in events:
        yield event


@defect.stream("streaming.event-data")
async def usage_event_prefixed_twice(events: Events, call: Call) -> Events:
    """The usage chunk is written as `data: data: ...`."""
    async for event in events:
        yield b"data: " + encode(event) if isinstance(event, dict) and event.get("usage") else event


@defect.stream("streaming.event-data")
async def error_in_own_field(events: Events, call: Call) -> Events:
    """A stream with several choices fails, and says so in an `error:` line, which SSE does not know."""
    async for event in events:
        yield event
        if call.body.get("n") == 2:
            yield b"error: " + _FAILURE + b"\n\n"
            return


@defect.stream("streaming.chunk-shape")
async def flat_error_event(events: Events, call: Call) -> Events:
    """A stream with several choices fails, with an event that has no `error` key."""
    async for event in events:
        yield event
        if call.body.get("n") == 2:
            yield {"object": "error", **orjson.loads(_FAILURE)}
            return


@defect.stream("streaming.done")
async def no_done(events: Events, call: Call) -> Events:
    """A stream ends without [DONE]."""
    async for event in events:
        if event != DONE:
            yield event


@defect.stream("streaming.done", on=LEGACY)
async def no_done_after_legacy_usage(events: Events, call: Call) -> Events:
    """A legacy stream with `include_usage` ends without [DONE]."""
    async for event in events:
        if event != DONE or not call.body.get("stream_options"):
            yield event


@defect.stream("streaming.done")
async def done_twice(events: Events, call: Call) -> Events:
    """A relay passes on [DONE] and adds its own."""
    async for event in events:
        yield event
    yield DONE


@defect.stream("streaming.done")
async def usage_after_done(events: Events, call: Call) -> Events:
    """The usage chunk follows [DONE]."""
    held = []
    async for event in events:
        if isinstance(event, dict) and not event.get("choices"):
            held.append(event)
        else:
            yield event
    for event in held:
        yield event


@defect.stream("streaming.finish")
async def done_found_in_text(events: Events, call: Call) -> Events:
    """A relay ends the stream once the model has written [DONE]."""
    said = ""
    async for event in events:
        for choice in choices_of(event):
            said += "" if choice["index"] else text_of(choice)
        if "[DONE]" in said:
            yield DONE
            return
        yield event


@defect.wire("streaming.incremental")
async def only_the_start_flushed(pieces: Pieces, call: Call) -> Pieces:
    """The first three events are sent as they come, and the rest at the end."""
    for _ in range(3):
        yield await anext(pieces, b"")
    yield b"".join([piece async for piece in pieces])


@defect.wire("streaming.incremental")
async def stream_buffered(pieces: Pieces, call: Call) -> Pieces:
    """A stream is held until it ends."""
    yield b"".join([piece async for piece in pieces])


@defect.wire("streaming.incremental", on=having("stop"))
async def stream_buffered_for_stops(pieces: Pieces, call: Call) -> Pieces:
    """A stream is held until it ends if the request has a stop sequence."""
    if call.stops:
        yield b"".join([piece async for piece in pieces])
    async for piece in pieces:
        yield piece


@defect.wire("streaming.incremental", on=TEXT)
async def streaming_faked(pieces: Pieces, call: Call) -> Pieces:
    """The answer is generated in full, then played back piece by piece."""
    for position, piece in enumerate([piece async for piece in pieces]):
        await asyncio.sleep(0.002 if position % 4 == 0 else 0)
        yield piece


@defect.wire("streaming.incremental", on=having("tools"))
async def stream_buffered_for_tools(pieces: Pieces, call: Call) -> Pieces:
    """A stream is held until it ends if the request offers a tool."""
    if call.body.get("tools"):
        yield b"".join([piece async for piece in pieces])
    async for piece in pieces:
        yield piece


@defect.wire("streaming.incremental", on=having("response_format"))
async def stream_buffered_for_json(pieces: Pieces, call: Call) -> Pieces:
    """A stream is held until it ends if the request has a `response_format`."""
    if call.body.get("response_format"):
        yield b"".join([piece async for piece in pieces])
    async for piece in pieces:
        yield piece
