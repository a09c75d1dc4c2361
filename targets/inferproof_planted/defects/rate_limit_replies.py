"""Limiters that count correctly, and say it wrongly."""

import time

from inferproof_planted import DONE, LEGACY, Call, Reply, defect
from inferproof_planted.limiter import Policy

_STATUS, _FORMAT = "rate-limit.status", "rate-limit.retry-after-format"
_AGREE, _PRESENT = "rate-limit.headers-agree", "rate-limit.headers-present"


def _set_wait(reply: Reply, seconds: str | None, milliseconds: str | None = None) -> None:
    if reply.status == 429 and "retry-after" in reply.headers:
        del reply.headers["retry-after"]
        reply.headers.pop("retry-after-ms", None)
        stated = {"retry-after": seconds, "retry-after-ms": milliseconds}
        reply.headers.update({name: value for name, value in stated.items() if value})


def _set_quota(reply: Reply, part: str, value: str | None) -> None:
    for name in [name for name in reply.headers if "-ratelimit-" in name.lower() and part in name.lower()]:
        del reply.headers[name]
        reply.headers.update({} if value is None else {name: value})


@defect.error(_STATUS)
def limit_is_503(reply: Reply, call: Call) -> Reply | None:
    """A call over the limit gets a 503 that names no reason."""
    return Reply.refusal(503, "Service unavailable.") if reply.status == 429 else None


@defect.error(_STATUS)
def limit_is_200(reply: Reply, call: Call) -> None:
    """An unstreamed call over the limit gets a 200 with the error in its body."""
    if reply.status == 429 and not call.streamed:
        reply.status = 200


@defect.error(_STATUS, on=LEGACY)
def legacy_limit_is_400(reply: Reply, call: Call) -> None:
    """On the legacy route a call over the limit gets 400."""
    if reply.status == 429:
        reply.status = 400


@defect.error("rate-limit.refused-before-stream")
def limit_inside_the_stream(reply: Reply, call: Call) -> Reply | None:
    """A streamed call over the limit gets a 200 and then an error event."""
    return Reply.stream([reply.body, DONE]) if reply.status == 429 and call.streamed else None


@defect.around("rate-limit.refused-before-work")
async def refused_after_generating(call: Call) -> Reply:
    """A call over the limit is answered by the engine, and only then refused."""
    reply = await Policy().enforce(call)
    if reply.status == 429 and not call.streamed:
        await call.forward()
    return reply


@defect.error("rate-limit.error-code")
def limit_without_code(reply: Reply, call: Call) -> None:
    """A 429 has neither a code nor a type that names the limit."""
    if reply.status == 429:
        reply.error.update(code=None, type="api_error", details=None)


@defect.error("rate-limit.error-code")
def limit_called_spent_credit(reply: Reply, call: Call) -> None:
    """A limit that passes has the code for spent credit, so clients stop retrying."""
    if reply.status == 429:
        reply.error["code"] = "insufficient_quota"


@defect.error("rate-limit.retry-after")
def no_retry_after(reply: Reply, call: Call) -> None:
    """A 429 names no wait."""
    _set_wait(reply, None)


@defect.error("rate-limit.retry-after")
def no_retry_after_for_tokens(reply: Reply, call: Call) -> None:
    """Only a refusal for tokens names no wait."""
    if "tokens" in str(reply.error.get("message")):
        _set_wait(reply, None)


@defect.error(_FORMAT)
def retry_after_zero(reply: Reply, call: Call) -> None:
    """Retry-After is 0."""
    _set_wait(reply, "0")


@defect.error(_FORMAT)
def retry_after_timestamp(reply: Reply, call: Call) -> None:
    """Retry-After is a Unix time."""
    _set_wait(reply, str(int(time.time()) + 2), reply.headers.get("retry-after-ms"))


@defect.error("rate-limit.retry-after-ms")
def retry_after_headers_disagree(reply: Reply, call: Call) -> None:
    """Retry-After holds the milliseconds."""
    _set_wait(reply, reply.headers.get("retry-after-ms"), reply.headers.get("retry-after-ms"))


@defect.error("rate-limit.retry-after-works")
def stated_wait_too_short(reply: Reply, call: Call) -> None:
    """The stated wait is a tenth of the real one."""
    _set_wait(reply, "1", str(int(reply.headers.get("retry-after-ms", 0)) // 10 + 1))


@defect.error("rate-limit.oversize")
def oversize_is_500(reply: Reply, call: Call) -> Reply | None:
    """A request larger than the whole token limit crashes the limiter."""
    hopeless = reply.status == 429 and "retry-after" not in reply.headers
    return Reply.refusal(500, "Internal server error.") if hopeless else None


@defect.reply("rate-limit.header-format")
def quota_placeholders(reply: Reply, call: Call) -> None:
    """The remainder is always -1."""
    _set_quota(reply, "remaining", "-1")


@defect.reply("rate-limit.header-format")
def reset_as_timestamp(reply: Reply, call: Call) -> None:
    """The reset is a Unix time."""
    _set_quota(reply, "reset", str(int(time.time()) + 2))


@defect.reply(_PRESENT)
def no_quota_headers(reply: Reply, call: Call) -> None:
    """There are no quota headers."""
    _set_quota(reply, "", None)


@defect.reply(_PRESENT)
def no_quota_headers_on_streams(reply: Reply, call: Call) -> None:
    """Streams have no quota headers."""
    if reply.events is not None:
        _set_quota(reply, "", None)


@defect.reply(_AGREE)
def remaining_always_zero(reply: Reply, call: Call) -> None:
    """The remainder is always 0."""
    _set_quota(reply, "remaining", "0")


@defect.reply(_AGREE)
def remaining_tokens_static(reply: Reply, call: Call) -> None:
    """The remainder of tokens is always the limit."""
    _set_quota(reply, "remaining-tokens", str(call.facts.token_limit))


@defect.reply(_AGREE)
def headers_state_another_limit(reply: Reply, call: Call) -> None:
    """The headers give ten times the request limit that is enforced."""
    _set_quota(reply, "limit-requests", str(10 * (call.facts.request_limit or 1)))


@defect.reply("rate-limit.reset")
def reset_too_soon(reply: Reply, call: Call) -> None:
    """The reset is always a millisecond away."""
    _set_quota(reply, "reset", "1ms")


@defect.reply("rate-limit.reset")
def reset_in_the_wrong_unit(reply: Reply, call: Call) -> None:
    """The reset is a thousand times too long."""
    _set_quota(reply, "reset", f"{call.facts.window_s * 1000:.0f}s")
