"""Why a call failed, and at which stage."""

import re
from enum import StrEnum

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.refusal import Refusal, meant_status, words_of
from inferproof.api.reply import ApiError
from inferproof.api.values import as_dict, as_str
from inferproof.wire.timing import NETWORK, joined, server_timing, stages_in

UNKNOWN = "unknown"


class Cause(StrEnum):
    RATE_LIMIT = "rate-limit"  # every 429 that is not about credit, and a request above the plan's limit
    NO_CREDIT = "no-credit"
    AUTH = "auth"
    INVALID_REQUEST = "invalid-request"
    UNKNOWN_MODEL = "unknown-model"
    CONTEXT_WINDOW = "context-window"
    CONTENT_FILTER = "content-filter"
    OVERLOADED = "overloaded"
    UPSTREAM = "upstream"  # the server could not get an answer from what stands behind it
    SERVER_ERROR = "server-error"
    TIMEOUT = "timeout"
    NO_CONNECTION = "no-connection"
    BROKEN_CONNECTION = "broken-connection"
    CUT_SHORT = "cut-short"  # a stream that closed cleanly before its finish
    EMPTY = "empty"  # a reply that is billed and holds no text; only load tells it apart
    MALFORMED = "malformed"  # a reply that is not the API's: a redirect, no choices, no end


_BY_REFUSAL = {
    Refusal.CREDIT: Cause.NO_CREDIT,
    Refusal.PLAN: Cause.RATE_LIMIT,
    Refusal.RATE: Cause.RATE_LIMIT,
    Refusal.KEY: Cause.AUTH,
    Refusal.WINDOW: Cause.CONTEXT_WINDOW,
    Refusal.FILTER: Cause.CONTENT_FILTER,
    Refusal.MODEL: Cause.UNKNOWN_MODEL,
    Refusal.GENERATION: Cause.MALFORMED,
}
_FULL = re.compile(r"overload|capacity|queue|too many|busy")
_BEHIND = re.compile(r"upstream|engine|backend|bad gateway")
_BY_ENDING = {
    Ending.NO_CONNECTION: Cause.NO_CONNECTION,
    Ending.TIMEOUT: Cause.TIMEOUT,
    Ending.BROKEN: Cause.BROKEN_CONNECTION,
    Ending.OVERRUN: Cause.MALFORMED,
}
_STAGE_OF = {
    Cause.RATE_LIMIT: "gateway",
    Cause.NO_CREDIT: "gateway",
    Cause.AUTH: "gateway",
    Cause.INVALID_REQUEST: "gateway",
    Cause.UNKNOWN_MODEL: "balancer+router",
    Cause.CONTEXT_WINDOW: "tokenizer",
    Cause.CONTENT_FILTER: "postprocess",
    Cause.OVERLOADED: "router",
    Cause.NO_CONNECTION: NETWORK,
}


def failure_cause(exchange: Exchange) -> Cause | None:
    """None for a call that succeeded, or that the client left on purpose."""
    status, reply = exchange.status or 0, exchange.reply
    if reply.error is not None:
        return _stated_cause(exchange, reply.error)
    if exchange.ending is not Ending.COMPLETE:
        return _BY_ENDING.get(exchange.ending)
    if not 200 <= status < 300:
        return Cause.MALFORMED
    if not exchange.request.generates:
        return None
    # Without a finish_reason, [DONE] still says that the server ended the stream on purpose.
    if reply.streamed and not (reply.finished or reply.done):
        return Cause.CUT_SHORT
    return None if reply.choices else Cause.MALFORMED


def _stated_cause(exchange: Exchange, error: ApiError) -> Cause:
    status, words = meant_status(exchange.status, error), words_of(error)
    if exchange.refusal:
        return Cause.NO_CREDIT if status == 402 else _BY_REFUSAL.get(exchange.refusal, Cause.INVALID_REQUEST)
    if status in (408, 409):
        return Cause.TIMEOUT if status == 408 else Cause.INVALID_REQUEST
    if status == 529 or (status in (0, 503) and _FULL.search(words)):
        return Cause.OVERLOADED
    if status in (502, 504) or (status in (0, 503) and _BEHIND.search(words)):
        return Cause.UPSTREAM
    return Cause.OVERLOADED if status == 503 else Cause.SERVER_ERROR


def failure_stage(exchange: Exchange) -> str | None:
    """A stage, several joined by `+`, `network` or `unknown`. None where `failure_cause` is None.

    A fault in mid-reply is placed by what the call was doing then. Whether the server or the link to it broke
    cannot be seen from one call.
    """
    cause = failure_cause(exchange)
    if cause is None:
        return None
    if stated := _stated_stage(exchange):
        return stated
    reply = exchange.reply
    if cause is Cause.RATE_LIMIT and reply.error and "overload" in reply.error.words:
        return "router"
    if cause is Cause.CONTENT_FILTER or (cause in _STAGE_OF and not reply.token_times_s):
        return _STAGE_OF[cause]
    if reply.streamed and reply.finished:
        return "postprocess+billing"
    if reply.token_times_s:
        return "decode"
    if exchange.accepted and reply.streamed:
        return "router+prefill"
    if exchange.status is None and exchange.sent_s is None:
        return NETWORK
    if cause is Cause.UPSTREAM:
        return "balancer+router+prefill" + ("" if exchange.request.streams else "+decode")
    return UNKNOWN


def _stated_stage(exchange: Exchange) -> str:
    """`Server-Timing: error;desc=STAGE`, or `stage` in the error object."""
    error = as_dict(exchange.reply.error.raw) if exchange.reply.error else {}
    name = server_timing(exchange).get("error", {}).get("desc") or as_str(error.get("stage"))
    return joined(stages_in(name.lower()))
