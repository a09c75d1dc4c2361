"""Server-sent events, as bytes on the wire."""

import codecs
import re

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.sse import BOM, Event
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, is_closed_stream, is_stream
from inferproof.vocabulary import Stage

_CHARSET = re.compile(r"charset\s*=\s*\"?([\w-]+)")


@universal_rule(
    "streaming.content-type",
    MUST,
    "A request with `stream: true` is answered with events, labelled `text/event-stream` in UTF-8.",
    why="Given a plain body, the official client yields no chunk and no error. Browsers refuse another label.",
    source=sources.SSE,
    stage=Stage.GATEWAY,
    explained_by=("errors.status",),
)
def content_type(exchange: Exchange) -> Judgement:
    request = exchange.request
    if not (exchange.accepted and request.legal and request.generates and request.streams):
        return None
    label = exchange.content_type
    if not exchange.reply.streamed and exchange.ending is Ending.COMPLETE:
        return Broken("a stream of events", f"a plain body: {shown(exchange.body)}")
    charset = _CHARSET.search(label)
    in_utf8 = charset is None or charset[1] in ("utf-8", "utf8")
    labelled = re.split("[;,]", label)[0].strip() == "text/event-stream"
    return expect(labelled and in_utf8, "Content-Type: text/event-stream", shown(label) if label else "no Content-Type")


@universal_rule(
    "streaming.encoding",
    MUST,
    "A stream is valid UTF-8, without a byte-order mark.",
    why="The official client raises on a stray byte, and loses the first event behind a byte-order mark.",
    source=sources.sdk("_streaming.py#L474"),
    stage=Stage.GATEWAY,
)
def encoding(exchange: Exchange) -> Judgement:
    if not is_stream(exchange) or not exchange.body:
        return None
    body = exchange.body
    if body.startswith(BOM):
        return Broken("no byte-order mark", f"the stream starts with {shown(body[:24])}")
    try:
        codecs.utf_8_decode(body, "strict", exchange.ending is Ending.COMPLETE)
    except UnicodeDecodeError as error:
        return Broken("valid UTF-8", f"{shown(body[max(error.start - 24, 0) : error.end + 8])} at byte {error.start}")
    return HELD


@universal_rule(
    "streaming.event-end",
    MUST,
    "A blank line ends every event, the last one too.",
    why="The official client drops an unfinished event in silence.",
    source=sources.SSE,
    stage=Stage.GATEWAY,
)
def event_end(exchange: Exchange) -> Judgement:
    if not is_stream(exchange) or exchange.ending is not Ending.COMPLETE or not exchange.body:
        return None
    rest = exchange.reply.stream.unfinished
    which = "each" if rest.count("\ndata:") > 1 else "the last"
    return Broken(f"a blank line after {which} event", f"the stream ends in {shown(rest)}") if rest.strip() else HELD


@universal_rule(
    "streaming.event-data",
    MUST,
    "Each event holds one JSON object, or `[DONE]`, in its `data` field.",
    why="The official client raises on any other data, and never sees what stands in a field that SSE does not know.",
    source=sources.sdk("_streaming.py#L97"),
    stage=Stage.GATEWAY,
    explained_by=("streaming.encoding",),
)
def event_data(exchange: Exchange) -> Judgement:
    if not is_stream(exchange) or not exchange.reply.events:
        return None
    for event in exchange.reply.events:
        if event.is_done:
            break
        if (event.other_fields or type(event.json) is not dict) and (broken := _unreadable(event)):
            return broken
    return HELD


def _unreadable(event: Event) -> Broken | None:
    for name, value in event.other_fields:
        if name not in ("id", "retry") and ("{" in name + value or "error" in name.lower()):
            return Broken("content and errors in a `data:` line", f"the line {shown(f'{name}: {value}')}")
    if event.data is None:
        dispatched = event.name or any(name in ("id", "retry") and value for name, value in event.other_fields)
        fields = f"event: {event.name}" if event.name else event.other_fields
        return Broken("data in every event", f"an event with only {shown(fields)}") if dispatched else None
    return None if isinstance(event.json, dict) else Broken("one JSON object", f"data: {shown(event.data)}")


@universal_rule(
    "streaming.done",
    MUST,
    "A chat or legacy stream ends with `data: [DONE]`, and no event follows it.",
    why="Clients wait for the marker, take its absence for a cut, and stop reading when they see it.",
    source=sources.spec("CreateCompletionRequest.stream and ChatCompletionStreamOptions"),
    stage=Stage.GATEWAY,
    explained_by=("streaming.event-end", "streaming.event-data", "streaming.finish"),
    on=WITH_CHOICES,
)
def done(exchange: Exchange) -> Judgement:
    if not is_closed_stream(exchange):
        return None
    events = [event for event in exchange.reply.events if event.data is not None]
    marker = next((at for at, event in enumerate(events) if event.is_done), None)
    if marker is None:
        return Broken(
            "data: [DONE] at the end", f"the last event is {shown(events[-1].data)}" if events else "no event"
        )
    if marker < len(events) - 1:
        return Broken("nothing after [DONE]", f"data: {shown(events[marker + 1].data)}")
    return HELD
