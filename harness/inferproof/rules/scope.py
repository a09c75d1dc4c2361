"""Which exchanges a rule over generated text is about, on any route."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.route import Route
from inferproof.api.routes import CHAT, COMPLETIONS
from inferproof.api.values import byte_length

WITH_CHOICES = (CHAT, COMPLETIONS)  # they share a spelling: `choices`, chunks, `[DONE]` and the sampling fields
# The rules of spelling whose breach may keep a reply from being read as it was meant.
MISREAD = (
    *("streaming.content-type", "streaming.encoding", "streaming.event-end", "streaming.event-data"),
    *("sampling.shape", "streaming.chunk-shape", "streaming.finish"),
    *("responses.shape", "responses.status-details", "responses.stream-end", "responses.deltas-add-up"),
    *("messages.shape", "messages.stop-reason", "messages.event-order", "messages.block-events"),
)
MISREAD_RESPONSE = ("responses.shape", "responses.deltas-add-up", "responses.stream-end")
BAD_FRAMING = ("streaming.event-data", "streaming.event-end", "streaming.encoding")
_MARKER_TOKENS = 8  # of a window, that a server may keep for itself


def route_of(exchange: Exchange) -> Route:
    """For an exchange that is known to generate text."""
    assert exchange.request.route is not None
    return exchange.request.route


def is_stream(exchange: Exchange) -> bool:
    """A stream that was asked for, however it ended."""
    request = exchange.request
    return exchange.accepted and request.legal and request.streams and exchange.reply.streamed


def is_closed_stream(exchange: Exchange) -> bool:
    """A stream that the server ended as if all were well."""
    return exchange.ok and is_stream(exchange)


def is_whole_completion(exchange: Exchange) -> bool:
    """An unstreamed success, received in full, that is a JSON object."""
    request = exchange.request
    asked = request.generates and request.legal and not request.streams
    return asked and exchange.ok and isinstance(exchange.reply.json, dict)


def is_completion(exchange: Exchange) -> bool:
    return is_closed_stream(exchange) or is_whole_completion(exchange)


def is_finished_completion(exchange: Exchange) -> bool:
    """A reply that arrived whole, with a finish for each choice."""
    return exchange.ok and exchange.reply.finished


def content_events(exchange: Exchange) -> list[Json]:
    """Of a route whose events have types: without keep-alives, and the error that may end any stream."""
    return [one for one in exchange.reply.chunks if not one.get("error") and one.get("type") not in ("error", "ping")]


def may_echo(exchange: Exchange) -> bool:
    """The text can hold input too: with `echo`, or where a server continues the last message and repeats it first."""
    turns = exchange.request.prompt.turns
    return bool(exchange.request.json.get("echo") or (turns and turns[-1].role == "assistant"))


def has_reasoning(exchange: Exchange) -> bool:
    """The model thought before it answered, in sight or not."""
    signs = any(one.reasoning or one.reasoning_id or one.reasoning_signature for one in exchange.reply.choices)
    return signs or bool(exchange.reply.counts.reasoning)


def only_the_cap_binds(exchange: Exchange) -> bool:
    """So small a call that neither a context window nor a server's own output limit can have ended it."""
    request = exchange.request
    prompt = max(exchange.reply.counts.prompt or len(request.body), len(request.body) // 4)
    return request.cap is not None and request.cap <= 128 and prompt + request.cap <= 480


def meets_window(exchange: Exchange, window: int) -> bool:
    """The window may be what ended the reply."""
    counts = exchange.reply.counts
    prompt = counts.prompt or len(exchange.request.body)
    output = exchange.request.cap or counts.completion or byte_length(exchange.reply.text)
    return prompt + output >= window - _MARKER_TOKENS
