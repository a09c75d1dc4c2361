"""Which requests are served and which are refused, and with what status."""

from collections.abc import Callable, Sequence

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Prompt, user
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage
from inferproof.wire.retry_after import forbids_retry

# A passing fault does not strike one request so often and spare so many in between. More sends could do harm.
FAILURES_IN_PROOF, CONTROLS_IN_PROOF = 3, 12
_BRIEF_CAP, _SMALL_BODY_BYTES = 32, 4000
_SHORTEST_HANG_S, _HANG_FACTOR = 10.0, 50
_RETRIES = sources.sdk("_base_client.py#L1474")
_NEWER_CAP = "max_completion_tokens"
_REQUEST_SCHEMA = sources.spec("CreateChatCompletionRequest", derived=True)


def is_fault(exchange: Exchange) -> bool:
    """The server failed at the call: a 5xx, a broken connection, or an error in mid-stream."""
    if exchange.ending is Ending.BROKEN:
        return not (exchange.final or exchange.reply.done)
    if exchange.accepted:
        return exchange.reply.streamed and exchange.reply.error is not None
    return (exchange.status or 0) >= 500


def is_server_error(exchange: Exchange) -> bool:
    """What a circuit breaker counts: a 5xx, or a connection that broke before any reply."""
    return exchange.ending is Ending.BROKEN if exchange.status is None else exchange.status >= 500


def is_retried(exchange: Exchange) -> bool:
    """The official client would send the request again."""
    if exchange.status is None:
        return exchange.ending is Ending.BROKEN
    return (exchange.status in (408, 409, 429) or exchange.status >= 500) and not forbids_retry(exchange)


def expect_status(refusal: Exchange, status: int, expected: str) -> Judgement:
    tolerance = Tolerance.VALIDATION_STATUS if refusal.status in (413, 422) else None
    return expect(refusal.status == status, expected, refusal.summary(), tolerance)


def _persists(exchanges: Sequence[Exchange], fails: Callable[[Exchange], bool], expected: str) -> Judgement:
    """`exchanges` are the attempts at one flaw, the first among them, and plain calls made in between."""
    first = exchanges[0]
    if first.status == 501:
        return Broken(expected, first.summary(), Tolerance.UNSUPPORTED_IS_501)
    failed, controls = list(filter(fails, exchanges)), [one for one in exchanges if not fails(one)]
    served = all(one.accepted and one.request != first.request for one in controls)
    if len(failed) < FAILURES_IN_PROOF or len(controls) < CONTROLS_IN_PROOF or not served:
        return None
    got = f"{first.summary()} ({len(failed)} times, while a plain request was served)"
    return Broken(expected, got, kind=_unlike(first.request, controls[0].request))


def _unlike(request: Request, plain: Request) -> str:
    """The fields that set a request apart from the plain one, whatever its mode."""
    if not request.json:
        return f"{request.method} without a JSON object"
    usual = {*plain.json, "stream", "stream_options", "input"}
    if route := request.route:
        usual |= {*route.encode(Prompt([user("Hi")])), *route.cap_fields}
    fields = request.json.keys() - usual
    return ", ".join(sorted(fields)) or "the prompt, model or cap"


@rule(
    "errors.legal-request",
    MUST,
    "A legal request is served or clearly refused. It does not keep getting a 5xx or a broken connection.",
    why="Clients take it for an outage: they retry, fail over, and never learn what to change.",
    source=_RETRIES,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def legal_request(*exchanges: Exchange) -> Judgement:
    first = exchanges[0]
    if not is_fault(first):
        return HELD if first.ok or first.refused else None
    return _persists(exchanges, is_fault, "an answer, or a 4xx that says what is not supported")


@rule(
    "errors.not-retried",
    MUST,
    "A request that can never succeed gets no 408, 409, 429, 5xx or broken connection.",
    why="Clients retry these, so one mistake costs three calls and reads as an outage.",
    source=_RETRIES,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def not_retried(*exchanges: Exchange) -> Judgement:
    first = exchanges[0]
    if not is_retried(first):
        return HELD if (first.status or 0) >= 400 else None
    return _persists(exchanges, is_retried, "a 4xx that clients do not retry")


def hung_in_silence(exchange: Exchange) -> bool:
    """A small call ran out of time before its first token or after its finish, so no long answer explains the wait."""
    request, reply = exchange.request, exchange.reply
    if exchange.ending is not Ending.TIMEOUT:
        return False
    if reply.streamed and len(reply.choices) == request.choice_count and reply.finished:
        return exchange.reads[-1][0] < exchange.ended_s / 2
    brief = not request.generates or 0 < (request.cap or 0) <= _BRIEF_CAP
    return brief and len(request.body) <= _SMALL_BODY_BYTES and not reply.token_times_s


@rule(
    "errors.no-hang",
    SHOULD,
    "A small request, valid or not, is answered or refused, and a finished stream is closed. Neither hangs.",
    why="The official client waits ten minutes and then tries twice more, while the call may hold a slot.",
    source=_RETRIES,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def no_hang(first: Exchange, control: Exchange | None = None, again: Exchange | None = None) -> Judgement:
    """`control` went to the same route and model between the two tries."""
    if not (control and again):
        return HELD if first.ending is Ending.COMPLETE else None
    waited_s = min(first.ended_s, again.ended_s)
    plainly_late = control.ok and waited_s >= max(_SHORTEST_HANG_S, _HANG_FACTOR * control.ended_s)
    if not (plainly_late and hung_in_silence(first) and hung_in_silence(again)):
        return None
    got = f"no end after {waited_s:.0f} s, twice; a call in between took {control.ended_s * 1000:.0f} ms"
    return Broken("a whole answer or an error", got)


def _gets_400(exchange: Exchange, flaw: str) -> Judgement:
    if exchange.status is None or exchange.status in (401, 429) or is_retried(exchange):
        return None
    if exchange.accepted and exchange.reply.error is not None:
        return None  # refused, but in the wrong place: other rules say so
    return expect_status(exchange, 400, f"HTTP 400 for {flaw}")


@rule(
    "errors.malformed",
    SHOULD,
    "Broken JSON, a field of the wrong type, and a missing or empty conversation get 400.",
    why="A mistake that is served in silence reaches production; one with another status is misread.",
    source=_REQUEST_SCHEMA,
    stage=Stage.GATEWAY,
    explained_by=("errors.not-retried", "errors.status"),
)
def malformed(exchange: Exchange, *, flaw: str) -> Judgement:
    return _gets_400(exchange, flaw)


@rule(
    "errors.out-of-range",
    SHOULD,
    "A value outside its documented range gets 400.",
    why="The caller gets output from settings other than those it sent, and the request fails elsewhere.",
    source=_REQUEST_SCHEMA,
    stage=Stage.GATEWAY,
    explained_by=("errors.not-retried", "errors.status"),
)
def out_of_range(exchange: Exchange, *, flaw: str) -> Judgement:
    return _gets_400(exchange, flaw)


@rule(
    "errors.before-stream",
    SHOULD,
    "An invalid request with `stream: true` is refused with an error status, before any event.",
    why="Inside a 200 the error has no status, so clients and dashboards cannot tell it from a server fault.",
    source=sources.sdk("_streaming.py#L97"),
    stage=Stage.GATEWAY,
    explained_by=("errors.status",),
)
def before_stream(exchange: Exchange) -> Judgement:
    if not exchange.request.streams or not (exchange.accepted or exchange.refused):
        return None
    if exchange.refused:
        return HELD
    reply = exchange.reply
    no_output = reply.streamed and not reply.token_times_s and exchange.ending is Ending.COMPLETE
    failed_at_once = no_output and (reply.error or not reply.finish_reason)
    return Broken("an error status", exchange.summary()) if failed_at_once else None


@rule(
    "errors.unknown-route",
    MUST,
    "An unknown route, or a known one with the wrong method, does not succeed.",
    why="With a mistyped URL the official client returns a bare string or an empty object, and raises nothing.",
    source=sources.sdk("_response.py#L244"),
    stage=Stage.GATEWAY,
    explained_by=("errors.status",),
)
def unknown_route(exchange: Exchange) -> Judgement:
    if not (exchange.accepted or exchange.refused):
        return None
    request = exchange.request
    return expect(exchange.refused, f"404 or 405 for {request.method} {request.path}", exchange.summary())


def _served_alike(variant: Exchange, plain: Exchange | None, change: str) -> Judgement:
    if variant.accepted:
        return HELD if variant.reply.error is None else None
    if variant.refused and plain is not None and plain.accepted and plain.reply.error is None:
        named = variant.reply.error is not None and _NEWER_CAP in variant.reply.error.words
        tolerance = Tolerance.OLDER_CAP_ONLY if named and _NEWER_CAP not in plain.request.json else None
        return Broken(f"a request with {change} is served, as its plain form is", variant.summary(), tolerance)
    return None


@rule(
    "errors.spelling",
    MUST,
    "Where one legal way of writing a request is served, the equivalent ones are too.",
    why="Client libraries differ in how they write the same request, so some of them cannot use the endpoint at all.",
    source=_REQUEST_SCHEMA,
    stage=Stage.GATEWAY,
)
def spelling(variant: Exchange, plain: Exchange | None = None, *, change: str) -> Judgement:
    return _served_alike(variant, plain, change)


@rule(
    "errors.legal-values",
    SHOULD,
    "Every documented role, form of conversation, value of a supported parameter and idle default is served.",
    why="An application that works elsewhere is refused here, often only on an unusual turn.",
    source=_REQUEST_SCHEMA,
    stage=Stage.GATEWAY,
)
def legal_values(variant: Exchange, plain: Exchange | None = None, *, change: str) -> Judgement:
    return _served_alike(variant, plain, change)


@rule(
    "errors.streamed-too",
    SHOULD,
    "Where an endpoint streams, a parameter that it serves unstreamed is served in a stream too.",
    why="Chat applications and agents always stream, so for them the feature is missing although it is offered.",
    source=_REQUEST_SCHEMA,
    stage=Stage.GATEWAY,
    optional=True,
)
def streamed_too(streamed: Exchange, *controls: Exchange, feature: str) -> Judgement:
    """The controls are the same request unstreamed, and a stream without the feature."""
    if streamed.accepted:
        return HELD
    if streamed.status in (400, 422) and controls and all(one.accepted and not one.reply.error for one in controls):
        return Broken(f"a stream with {feature}, which is served unstreamed", streamed.summary())
    return None
