"""Correct limiters, and correct ways to say what they did."""

import math
import time
from email.utils import formatdate

from inferproof_planted import MESSAGES, Call, Reply, dialect, meters
from inferproof_planted.limiter import Policy, input_estimate


@dialect.around()
async def fixed_window(call: Call) -> Reply:
    """The quota is cleared by the clock, so a burst across the boundary gets twice the limit."""
    return await Policy(meters.FixedWindow, meters.FixedWindow).enforce(call)


@dialect.around()
async def first_call_window(call: Call) -> Reply:
    """A window opens with its first call. There are no quota headers."""
    return await Policy(meters.FirstCallWindow, meters.FirstCallWindow, headers=False).enforce(call)


@dialect.around()
async def sliding_counter(call: Call) -> Reply:
    """The last window's count fades out over the present one."""
    return await Policy(meters.SlidingCounter, meters.SlidingCounter).enforce(call)


@dialect.around()
async def token_bucket(call: Call) -> Reply:
    """The quota drips back evenly, as in GCRA."""
    return await Policy(meters.TokenBucket, meters.TokenBucket).enforce(call)


@dialect.around()
async def limit_spread_over_the_window(call: Call) -> Reply:
    """A burst of requests is refused long before the window's figure is reached."""
    return await Policy(request_meter=meters.SlicedWindow).enforce(call)


@dialect.around()
async def refusals_count(call: Call) -> Reply:
    """A refused call uses up a request too."""
    return await Policy(refusals_count=True).enforce(call)


@dialect.around()
async def charged_by_estimate(call: Call) -> Reply:
    """A call costs the larger of its cap and a quarter of its characters, whatever its usage turns out to be."""
    return await Policy(tokens=lambda one: max(input_estimate(one), one.cap or 0)).enforce(call)


@dialect.around("input-only-limit")
async def only_prompts_charged(call: Call) -> Reply:
    """The token limit counts prompts, and not output."""
    return await Policy(tokens=input_estimate).enforce(call)


@dialect.around()
async def charged_after_the_reply(call: Call) -> Reply:
    """Any call is admitted while tokens are left, and charged its usage when it ends."""
    return await Policy(token_meter=meters.FixedWindow, charged_after=True).enforce(call)


@dialect.around()
async def waits_for_a_slot(call: Call) -> Reply:
    """A call beyond the limit on concurrency is queued, not refused."""
    return await Policy(queues=True).enforce(call)


@dialect.error()
def retry_after_as_date(reply: Reply, call: Call) -> None:
    """Retry-After is an HTTP date, and stands alone."""
    if reply.status == 429 and (milliseconds := reply.headers.pop("retry-after-ms", None)):
        reply.headers["date"] = formatdate(time.time(), usegmt=True)
        reply.headers["retry-after"] = formatdate(math.ceil(time.time() + int(milliseconds) / 1000), usegmt=True)


@dialect.error("fractional-retry-after")
def fractional_retry_after(reply: Reply, call: Call) -> None:
    """Retry-After has a decimal fraction."""
    if reply.status == 429 and (milliseconds := reply.headers.pop("retry-after-ms", None)):
        reply.headers["retry-after"] = f"{int(milliseconds) / 1000:.3f}"


@dialect.reply("foreign-rate-headers")
def upstream_quota_headers(reply: Reply, call: Call) -> None:
    """The quota headers are those of a far larger quota further upstream."""
    for kind in ("requests", "tokens") if call.limited else ():
        reply.headers[f"x-ratelimit-limit-{kind}"] = "30000000"
        reply.headers[f"x-ratelimit-remaining-{kind}"] = "29999999"
        reply.headers[f"x-ratelimit-reset-{kind}"] = "2ms"


@dialect.around(on="embeddings")
async def embeddings_have_their_own_quota(call: Call) -> Reply:
    """The limits hold for each model, so embeddings are served when chat is refused."""
    return await Policy().enforce(call)


@dialect.reply(on=MESSAGES)
def only_anthropic_quota_headers(reply: Reply, call: Call) -> None:
    """On /messages, the quota headers have Anthropic's names alone."""
    for name in [name for name in reply.headers if name.lower().startswith("x-ratelimit-")]:
        del reply.headers[name]
