"""What a refusal for rate looks like, and whether the wait that it names is true."""

import re

from inferproof.api.exchange import Exchange
from inferproof.api.refusal import Refusal, speaks_of_rate
from inferproof.rules import sources
from inferproof.rules.errors.requests import expect_status
from inferproof.rules.outcomes import too_long
from inferproof.rules.rate_limit.history import finished_s, limited, mode_of, served
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage
from inferproof.wire.quota import waiting_cannot_help
from inferproof.wire.retry_after import retry_after_s, stated_wait_s

_TOO_MANY = sources.spec("TooManyRequests")
_OVERSIZE = sources.observed("https://github.com/Aider-AI/aider/issues/1880")
_NO_CREDIT = re.compile(r"exceeded your current quota|(insufficient|out of|no) (credit|funds|balance)")
_A_YEAR_S = 366 * 86_400
_SHORTEST_TELLING_GENERATION_S = 0.02


def _for_rate(call: Exchange) -> bool:
    return call.status == 429 and not too_long(call)


def _inside_a_stream(call: Exchange) -> bool:
    return call.accepted and call.reply.streamed and speaks_of_rate(call.reply.error) and not call.reply.token_times_s


@rule(
    "rate-limit.status",
    MUST,
    "A call that is over the limit gets a 429 with an error body, in every mode.",
    why="Clients back off on a 429 alone. They give up on another 4xx, and take a 5xx for an outage.",
    source=_TOO_MANY,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def status(call: Exchange, *repeats: Exchange) -> Judgement:
    """`call` was sent once the quota was used up. A failure that names no limit counts only if it was repeated."""
    if call.status == 429:
        return expect(isinstance(call.reply.json, dict), "a 429 with a JSON error", f"the body {shown(call.body)}")
    if served(call) or _inside_a_stream(call) or call.refusal is Refusal.CREDIT:
        return None
    if limited(call) or (repeats and all(one.status == call.status and not served(one) for one in repeats)):
        return Broken("HTTP 429", f"{call.summary()} ({mode_of(call)})")
    return None


@universal_rule(
    "rate-limit.refused-before-stream",
    MUST,
    "A refusal for rate is never an event inside a 200 stream.",
    why="The client neither retries nor sees a Retry-After, and its logs show a success.",
    source=_TOO_MANY,
    stage=Stage.GATEWAY,
)
def refused_before_stream(call: Exchange) -> Judgement:
    if _inside_a_stream(call):
        return Broken("HTTP 429 before any event", f"an error inside the stream, after {call.summary()}")
    return HELD if call.status == 429 and call.request.streams else None


@rule(
    "rate-limit.refused-before-work",
    SHOULD,
    "A refusal comes before any generation.",
    why="A limiter that refuses after the work is done protects no capacity, and keeps the client waiting too.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def refused_before_work(*calls: Exchange, generation_s: float) -> Judgement:
    """Refused calls with a tiny and a long cap, in turn. The long answer takes `generation_s` when it is served."""
    if not all(call.status == 429 for call in calls) or generation_s < _SHORTEST_TELLING_GENERATION_S:
        return None
    extra_s = min(long.ended_s - short.ended_s for short, long in zip(calls[::2], calls[1::2], strict=True))
    if extra_s < generation_s / 2:
        return HELD
    if len(calls) < 6:
        return None
    return Broken(
        "a 429 that takes as long whatever the cap",
        f"a long cap delayed it by {extra_s * 1000:.0f} ms or more, each of {len(calls) // 2} times; "
        f"generating that much takes {generation_s * 1000:.0f} ms",
    )


@universal_rule(
    "rate-limit.error-code",
    SHOULD,
    "A 429 has the code rate_limit_exceeded (on Messages, the type rate_limit_error), unless credit has run out.",
    why="The code is how a client tells a limit that will pass from a bill that has to be paid.",
    source=_OVERSIZE,
    stage=Stage.GATEWAY,
)
def error_code(call: Exchange) -> Judgement:
    error = call.reply.error
    if not _for_rate(call) or error is None or not isinstance(call.reply.json, dict):
        return None
    if call.refusal is Refusal.CREDIT:
        passes = "insufficient_quota" in error.words and speaks_of_rate(error) and 0 < (retry_after_s(call) or 0) <= 60
        return expect(not passes, "code 'rate_limit_exceeded' for a limit that passes", f"code {shown(error.code)}")
    if _NO_CREDIT.search(error.words) and error.code == "rate_limit_exceeded":
        return Broken("a code of its own for spent credit, such as 'insufficient_quota'", call.summary())
    if call.request.route and not call.request.route.error_codes:
        known = error.type == "rate_limit_error"
        return expect(known, "type 'rate_limit_error'", f"type {shown(error.type)}", Tolerance.OWN_ERROR_NAMES)
    tolerance = Tolerance.NUMERIC_ERROR_CODE if error.code.isdigit() else Tolerance.OWN_ERROR_NAMES
    known = error.code in ("rate_limit_exceeded", "slow_down")
    return expect(known, "code 'rate_limit_exceeded'", f"code {shown(error.code or None)}", tolerance)


@universal_rule(
    "rate-limit.retry-after",
    SHOULD,
    "A 429 that waiting will cure has a Retry-After header.",
    why="Without it the official client gives up within about two seconds, long before a quota comes back.",
    source=_TOO_MANY,
    stage=Stage.GATEWAY,
)
def retry_after(call: Exchange) -> Judgement:
    if not _for_rate(call):
        return None
    if call.header("retry-after") is not None:
        return HELD
    if not call.request.legal or waiting_cannot_help(call):
        return None
    return Broken("a Retry-After header", f"none, on {call.summary()}")


@universal_rule(
    "rate-limit.retry-after-format",
    MUST,
    "Retry-After is a whole number of seconds, at least 1, or an HTTP date.",
    why="Clients ignore a value that they cannot read, or retry at once and are refused again.",
    source=_TOO_MANY,
    stage=Stage.GATEWAY,
    optional=True,
)
def retry_after_format(call: Exchange) -> Judgement:
    value = call.header("retry-after") if call.status == 429 else None
    if value is None:
        return None
    expected, got, wait_s = "whole seconds, at least 1, or an HTTP date", shown(value), stated_wait_s(call)
    if re.fullmatch(r"[0-9]+\.[0-9]+", value) and wait_s and wait_s < _A_YEAR_S:
        return Broken(expected, got, Tolerance.FRACTIONAL_RETRY_AFTER)
    seconds = re.fullmatch(r"[0-9]+", value) and 1 <= (wait_s or 0) < _A_YEAR_S
    date = wait_s is not None and ":" in value and wait_s > -2
    return expect(bool(seconds or date), expected, got)


@universal_rule(
    "rate-limit.retry-after-ms",
    SHOULD,
    "Where a 429 has retry-after-ms too, it names the same wait as Retry-After.",
    why="The official client obeys the one and most others obey the other, so one of them waits wrongly.",
    source=sources.sdk("_base_client.py#L136"),
    stage=Stage.GATEWAY,
    explained_by=("rate-limit.retry-after-format",),
    optional=True,
)
def retry_after_ms(call: Exchange) -> Judgement:
    value = call.header("retry-after-ms") if call.status == 429 else None
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return Broken("a number of milliseconds", f"retry-after-ms: {shown(value)}")
    seconds = stated_wait_s(call)
    if seconds is None:
        return None
    # Whole seconds may be rounded either way, and padded by one.
    agree = seconds - 2 <= float(value) / 1000 <= seconds + 1
    return expect(agree, "the same wait in both headers", f"Retry-After of {seconds:g} s and retry-after-ms: {value}")


@rule(
    "rate-limit.retry-after-works",
    SHOULD,
    "A lone retry after the stated wait is served.",
    why="The official client retries twice. If the wait is too short, both are wasted and the call fails.",
    source=sources.spec("TooManyRequests", derived=True),
    stage=Stage.GATEWAY,
    explained_by=("rate-limit.retry-after-format", "rate-limit.retry-after-ms"),
    repeat=Repeat.NOTHING,
    optional=True,
)
def retry_after_works(refusal: Exchange, retry: Exchange) -> Judgement:
    stated_s, waited_s = retry_after_s(refusal), retry.started_s - finished_s(refusal)
    if stated_s is None:
        return None
    if limited(retry) and waited_s >= stated_s:
        return Broken(f"an answer after the stated {stated_s:g} s", f"after {waited_s:.2f} s, {retry.summary()}")
    return HELD if served(retry) else None


@rule(
    "rate-limit.oversize",
    SHOULD,
    "A request that is refused for being larger than the whole token limit gets a 429.",
    why="Any other status sends the user looking for a fault in the request or the server, not in the quota.",
    source=_OVERSIZE,
    stage=Stage.GATEWAY,
    explained_by=("rate-limit.status",),
    repeat=Repeat.NOTHING,
    optional=True,
)
def oversize(call: Exchange) -> Judgement:
    if served(call) or too_long(call):
        return None
    return expect_status(call, 429, "HTTP 429")
