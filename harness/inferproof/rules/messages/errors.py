"""Errors, in a body and inside a stream."""

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.routes import MESSAGES
from inferproof.api.values import as_dict, as_str
from inferproof.rules.messages.reading import documented, type_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.scope import BAD_FRAMING
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


@universal_rule(
    "messages.error-shape",
    SHOULD,
    'An error is `{"type": "error", "error": {"type", "message"}}`, with the type that belongs to its status.',
    why="Clients of this API parse that envelope, and choose by the type whether to retry or to ask for another key.",
    source=documented("api/errors#error-shapes"),
    stage=Stage.GATEWAY,
    explained_by=("errors.shape",),
    on=(MESSAGES,),
)
def error_shape(exchange: Exchange) -> Judgement:
    request, status = exchange.request, exchange.status or 0
    # The refusal of a plain call may come from a gateway that has no such route.
    provoked = not request.legal or request.key != "main"
    if status < 400 or status in (404, 405, 501) or not provoked or exchange.ending is not Ending.COMPLETE:
        return None
    body = as_dict(exchange.reply.json)
    error = as_dict(body.get("error"))
    if body.get("type") != "error" or not as_str(error.get("message")):
        flat = Tolerance.FLAT_ERROR if "error" not in body and as_str(body.get("message")) else None
        got = f"HTTP {status}: {shown(exchange.body.decode(errors='replace'))}"
        return Broken('"type": "error", and an `error` object with a message', got, flat, kind="the envelope")
    if not type_of(error):
        return Broken("an error with a `type`", shown(error), Tolerance.UNTYPED_ERROR)
    owed = _TYPES.get(status, type_of(error))
    expected = f"{owed!r} with HTTP {status}"
    return expect(type_of(error) == owed, expected, shown(error["type"]), Tolerance.OWN_ERROR_NAMES)


@universal_rule(
    "messages.stream-error",
    MUST,
    "An error inside a stream is an event named `error`.",
    why="The official clients raise only on that name. Under any other, a failed reply looks like a short one.",
    source=documented("build-with-claude/streaming#error-events"),
    stage=Stage.GATEWAY,
    explained_by=BAD_FRAMING,
    optional=True,
    on=(MESSAGES,),
)
def stream_error(exchange: Exchange) -> Judgement:
    if not (exchange.accepted and exchange.reply.error):
        return None
    failures = [one for one in exchange.reply.events if as_dict(one.json).get("error") or type_of(one.json) == "error"]
    if any(event.name == "error" for event in failures):
        return HELD
    return Broken("`event: error`", f"{shown(failures[0].json)} named {failures[0].name!r}") if failures else None
