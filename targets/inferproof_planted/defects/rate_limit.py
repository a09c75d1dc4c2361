"""Limiters that admit too much or too little."""

from collections.abc import Callable

from inferproof_planted import CHAT, LEGACY, RESPONSES, Call, Reply, defect, meters
from inferproof_planted.limiter import Policy, estimate

_REQUESTS, _TOKENS, _STRICTER = "rate-limit.requests", "rate-limit.tokens", "rate-limit.not-stricter"
_CONCURRENCY, _SLOTS = "rate-limit.concurrency", "rate-limit.slots-freed"


def _scaled(limit: float = 1, window: float = 1) -> Callable[[float, float], meters.Meter]:
    return lambda declared, window_s: meters.SlidingLog(declared * limit, window_s * window)


@defect.around(_REQUESTS)
async def no_request_limit(call: Call) -> Reply:
    """Requests are not counted."""
    return await Policy(requests=lambda _: 0).enforce(call)


@defect.around(_REQUESTS)
async def request_limit_per_replica(call: Call) -> Reply:
    """Two replicas each allow the whole limit."""
    return await Policy(request_meter=_scaled(limit=2)).enforce(call)


@defect.around(_REQUESTS)
async def window_too_short(call: Call) -> Reply:
    """The request quota comes back after a third of the window."""
    return await Policy(request_meter=_scaled(window=1 / 3), tokens=lambda _: 0).enforce(call)


@defect.around(_REQUESTS)
async def streams_skip_the_request_limit(call: Call) -> Reply:
    """Streamed calls are not counted."""
    return await Policy(requests=lambda one: not one.streamed).enforce(call)


@defect.around(_REQUESTS, on=LEGACY)
async def legacy_route_skips_the_request_limit(call: Call) -> Reply:
    """Legacy completions are not counted."""
    return await Policy(requests=lambda one: one.route != LEGACY).enforce(call)


@defect.around(_TOKENS)
async def no_token_limit(call: Call) -> Reply:
    """Tokens are not counted."""
    return await Policy(tokens=lambda _: 0).enforce(call)


@defect.around(_TOKENS)
async def flat_token_charge(call: Call) -> Reply:
    """Every call is charged the same few tokens."""
    return await Policy(tokens=lambda _: 20).enforce(call)


@defect.around(_TOKENS)
async def stream_tokens_not_charged(call: Call) -> Reply:
    """A stream is checked against the token limit, but its tokens are never booked."""
    return await Policy(tokens=lambda one: 1 if one.streamed else estimate(one)).enforce(call)


@defect.around(_TOKENS, on=LEGACY)
async def legacy_tokens_not_charged(call: Call) -> Reply:
    """The token charge is worked out from messages, so a legacy prompt is free."""
    return await Policy(tokens=lambda one: estimate(one) if one.route == CHAT else 1).enforce(call)


@defect.around(_TOKENS, on=RESPONSES)
async def response_tokens_not_charged(call: Call) -> Reply:
    """A call to /responses is checked against the token limit, but its tokens are never booked."""
    return await Policy(tokens=lambda one: 1 if one.route == RESPONSES else estimate(one)).enforce(call)


@defect.around(_TOKENS, by_route=False)
async def only_chat_tokens_counted(call: Call) -> Reply:
    """Only chat counts against the token limit. The other routes are free."""
    return await Policy(tokens=lambda one: estimate(one) * (one.route == CHAT)).enforce(call)


@defect.around(_TOKENS, by_route=False)
async def embedding_tokens_not_charged(call: Call) -> Reply:
    """Embeddings are refused with the other routes, but their tokens are never booked. There are no quota headers."""
    policy = Policy(tokens=lambda one: 1 if one.route == "embeddings" else estimate(one), headers=False)
    return await policy.enforce(call)


@defect.around(_REQUESTS, on="embeddings")
async def embeddings_skip_the_request_limit(call: Call) -> Reply:
    """Calls to /embeddings are not counted."""
    return await Policy(requests=lambda _: 0).enforce(call)


@defect.around(_REQUESTS, by_route=False)
async def each_route_has_its_own_quota(call: Call) -> Reply:
    """The counter is kept by key and path, so a key gets its whole limit on each route."""
    return await Policy(per_route=True).enforce(call)


@defect.around(_STRICTER)
async def request_limit_far_stricter(call: Call) -> Reply:
    """Only a third of the declared requests is allowed."""
    return await Policy(request_meter=_scaled(limit=1 / 3), headers=False).enforce(call)


@defect.around(_STRICTER)
async def token_limit_far_stricter(call: Call) -> Reply:
    """Only a third of the declared tokens is allowed."""
    return await Policy(token_meter=_scaled(limit=1 / 3), headers=False).enforce(call)


@defect.around(_STRICTER)
async def window_renewed_by_each_call(call: Call) -> Reply:
    """Each call puts off the counter's expiry, so even slow traffic is refused in the end."""
    return await Policy(request_meter=meters.RenewedWindow).enforce(call)


@defect.around("rate-limit.charged-once")
async def stream_counted_twice(call: Call) -> Reply:
    """A stream takes two requests from the quota."""
    return await Policy(requests=lambda one: 1 + one.streamed).enforce(call)


@defect.around("rate-limit.charged-once")
async def stream_tokens_charged_twice(call: Call) -> Reply:
    """A stream's tokens are taken from the quota twice."""
    return await Policy(tokens=lambda one: estimate(one) * (1 + one.streamed)).enforce(call)


@defect.around(_CONCURRENCY)
async def no_concurrency_limit(call: Call) -> Reply:
    """Calls at a time are not counted."""
    return await Policy(takes_slot=lambda _: False).enforce(call)


@defect.around(_CONCURRENCY)
async def slot_freed_when_the_stream_starts(call: Call) -> Reply:
    """A stream gives its slot back as soon as its headers are sent."""
    return await Policy(frees_early=True).enforce(call)


@defect.around(_CONCURRENCY)
async def limiter_races(call: Call) -> Reply:
    """A call is checked and then counted in two steps, so calls that come together all get in."""
    return await Policy(racy=True).enforce(call)


@defect.around(_SLOTS)
async def abandoned_stream_keeps_its_slot(call: Call) -> Reply:
    """The slot of a stream whose client hung up is never freed."""
    return await Policy(leaks="abandoned").enforce(call)


@defect.around(_SLOTS)
async def rejected_call_keeps_its_slot(call: Call) -> Reply:
    """The slot of a call that was rejected as invalid is never freed."""
    return await Policy(leaks="rejected").enforce(call)
