"""What any error looks like."""

import re

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.routes import CHAT
from inferproof.api.values import as_dict, as_int, as_str
from inferproof.rules import sources
from inferproof.rules.fields import Name, fields, misfit, optional
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_ERROR = fields(message=Name, type=optional(str))
_PARAM, _CODE = fields(param=optional(str)), fields(code=optional(str))
_REQUEST_IDS = sources.sdk("_exceptions.py#L135")
_STACK_TRACE = re.compile(
    rb'Traceback \(most recent call last\)|File \\?"[^"]{1,300}\.py\\?", line \d|goroutine \d+ \['
)


def _is_error(exchange: Exchange) -> bool:
    return (exchange.status or 0) >= 400 and exchange.ending is Ending.COMPLETE and exchange.request.method != "HEAD"


def _lacks_route(exchange: Exchange) -> bool:
    """The answer of a web framework or proxy to a route that the endpoint does not offer."""
    request = exchange.request
    if exchange.status not in (404, 405, 501) or request.route is CHAT:
        return False
    model = as_str(request.json.get("model"))
    return not (len(model) > 3 and model.encode(errors="replace") in exchange.body)


def _shape(exchange: Exchange) -> Judgement:
    body = as_dict(exchange.reply.json)
    error = body.get("error")
    if not isinstance(error, dict):
        flat = error is None and as_str(body.get("message"))
        got = f"HTTP {exchange.status}: {shown(exchange.body.decode(errors='replace'))}"
        return Broken("JSON with an `error` object", got, Tolerance.FLAT_ERROR if flat else None)
    if broken := misfit(error, _ERROR, "an error"):
        return broken
    return expect(bool(error.get("type")), "an error with a `type`", shown(error), Tolerance.UNTYPED_ERROR)


@universal_rule(
    "errors.status",
    MUST,
    "A failure has an error status; it is never the body of a 200.",
    why="The official client raises nothing: `choices` is None, or the stream is empty, and nothing is retried.",
    source=sources.sdk("_response.py#L134"),
    stage=Stage.GATEWAY,
)
def status(exchange: Exchange) -> Judgement:
    if not exchange.accepted:
        return HELD if _is_error(exchange) else None
    reply = exchange.reply
    body = as_dict(reply.json)
    # A stored file, a batch and a response are records, which may tell of a failure.
    is_record = exchange.request.path.startswith(("/files/", "/batches")) or body.get("object") == "response"
    if reply.streamed:
        # A legal request may have met a cut; the rules on streams judge that.
        failed = not exchange.request.legal and exchange.ok and not reply.choices
    else:
        says_why = exchange.request.generates and not reply.choices and bool(body.keys() & {"detail", "message"})
        failed = (reply.error is not None or says_why) and not is_record
    return Broken("a status of 400 or more", exchange.summary()) if failed else None


@universal_rule(
    "errors.shape",
    MUST,
    "An error is JSON with an `error` object that has a `message` and a `type`.",
    why="Clients show the message and branch on the type. In any other shape both are lost.",
    source=sources.spec("ErrorResponse"),
    stage=Stage.GATEWAY,
)
def shape(exchange: Exchange) -> Judgement:
    if _is_error(exchange):
        return None if _lacks_route(exchange) else _shape(exchange)
    if exchange.reply.error is None:
        return None
    error = next((chunk["error"] for chunk in exchange.reply.chunks if chunk.get("error")), None)
    if error is None:
        return None
    return expect(bool(as_str(as_dict(error).get("message"))), "an error event with `error.message`", shown(error))


@universal_rule(
    "errors.route-shape",
    SHOULD,
    "The refusal of an unknown route or method has the shape of any other error.",
    why="A wrong base URL is the commonest mistake, and clients that parse every error fail on this one.",
    source=sources.spec("ErrorResponse", derived=True),
    stage=Stage.GATEWAY,
    on=(),
)
def route_shape(exchange: Exchange) -> Judgement:
    return _shape(exchange) if _is_error(exchange) and _lacks_route(exchange) else None


@universal_rule(
    "errors.fields",
    SHOULD,
    "An error's `code` and `param` are each a string or null.",
    why="Typed clients cannot decode the error, and code that compares `code` with a name never matches.",
    source=sources.spec("Error"),
    stage=Stage.GATEWAY,
)
def error_fields(exchange: Exchange) -> Judgement:
    if not _is_error(exchange):
        return None
    body = as_dict(exchange.reply.json)
    error = as_dict(body.get("error", body))
    if "message" not in error:
        return None
    if broken := misfit(error, _PARAM, "an error"):
        return broken
    for name in ("type", "param", "code"):
        if error.get(name) in ("None", "undefined"):
            return Broken(f"a name or null in `{name}`", f"the string {shown(error[name])}")
    if as_int(error.get("code")) is not None:
        return Broken("a name or null in `code`", shown(error["code"]), Tolerance.NUMERIC_ERROR_CODE)
    return misfit(error, _CODE, "an error") or HELD


@universal_rule(
    "errors.consistent",
    SHOULD,
    "An error is labelled as JSON, agrees with its own status, and holds no stack trace.",
    why="Clients choose a parser by the label, decide on a retry by the code or type, and show the message to users.",
    source=sources.spec("ErrorResponse", derived=True),
    stage=Stage.GATEWAY,
    explained_by=("errors.shape",),
)
def consistent(exchange: Exchange) -> Judgement:
    error, status = exchange.reply.error, exchange.status or 0
    if not _is_error(exchange) or error is None or not isinstance(exchange.reply.json, dict):
        return None
    if "json" not in (label := exchange.header("content-type") or "").lower():
        return Broken("Content-Type: application/json", shown(label) if label else "no Content-Type")
    if trace := _STACK_TRACE.search(exchange.body):
        return Broken("a message for the caller", shown(exchange.body[trace.start() :][:200]))
    if re.fullmatch(r"[2-5]\d\d", error.code) and int(error.code) != status:
        return Broken(f"a code that agrees with HTTP {status}", f"the code {error.code}")
    blames_itself = exchange.final and re.search("server_?error", error.type, re.I)
    return expect(not blames_itself, f"a type that agrees with HTTP {status}", f"the type {shown(error.type)}")


@universal_rule(
    "errors.request-id",
    SHOULD,
    "Every reply, errors and streams included, has an `x-request-id` header, or on Messages `request-id`.",
    why="It is what a client logs and quotes, so that the operator can find the call.",
    source=_REQUEST_IDS,
    stage=Stage.GATEWAY,
)
def request_id(exchange: Exchange) -> Judgement:
    if exchange.status is None or _lacks_route(exchange):
        return None
    if _id_of(exchange):
        return HELD
    return Broken(f"the header {_id_header(exchange)}", f"none on HTTP {exchange.status} from {exchange.request.path}")


def _id_header(exchange: Exchange) -> str:
    return (exchange.request.route or CHAT).request_id_header


def _id_of(exchange: Exchange) -> str | None:
    return exchange.header(_id_header(exchange)) or exchange.header(CHAT.request_id_header)


@rule(
    "errors.unique-request-id",
    SHOULD,
    "No two replies have the same request id.",
    why="An id that several calls share finds none of them.",
    source=_REQUEST_IDS,
    stage=Stage.GATEWAY,
)
def unique_request_id(*exchanges: Exchange) -> Judgement:
    ids = [found for one in exchanges if (found := _id_of(one))]
    return expect(len(set(ids)) == len(ids), "a new id for each call", shown(ids)) if len(ids) > 1 else None
