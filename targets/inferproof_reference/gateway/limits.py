"""Request, token and concurrency limits per key: reserved at admission, settled at the end.

The window slides, so no stretch of `window_s` seconds ever holds more than the limit.
"""

import math
import time
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from typing import Literal, Protocol

from inferproof_reference.call import Account, Call
from inferproof_reference.refusals import ApiError

Limit = Literal["requests", "tokens", "concurrency"]

# When a running call will end cannot be known, so a refusal for concurrency names a short wait.
CONCURRENCY_WAIT_S = 1.0


@dataclass(frozen=True, slots=True)
class Quota:
    """A key's use within its window, after one step of the limiter."""

    requests: int
    tokens: int
    reset_s: float
    refused_by: Limit | None = None
    wait_s: float = 0.0


class Limiter(Protocol):
    async def reserve(self, account: Account, call_id: str, tokens: int) -> Quota:
        """Admit the call and charge it, or refuse it and charge nothing, in one step."""

    async def settle(self, account: Account, call_id: str, tokens: int | None) -> Quota | None:
        """Free the call's slot and replace its estimate by `tokens`. None takes the whole call back."""

    async def close(self) -> None: ...


async def admit(limiter: Limiter, call: Call, tokens: int) -> None:
    limits = call.account.limits
    quota = await limiter.reserve(call.account, call.id, tokens)
    show_quota(call, quota)
    if quota.refused_by is None:
        return
    code, window = "rate_limit_exceeded", _duration(limits.window_s)
    if limits.tokens and tokens > limits.tokens:
        message = (
            f"Request too large: the limit is {limits.tokens} tokens per {window}, and this request needs {tokens}. "
            "Shorten the input or lower the cap on output."
        )
        raise ApiError(429, message, code=code, kind="tokens")
    reached = {
        "requests": f"{limits.requests} requests per {window}",
        "tokens": f"{limits.tokens} tokens per {window} ({quota.tokens} used, {tokens} requested)",
        "concurrency": f"{limits.concurrency} requests at a time",
    }[quota.refused_by]
    message = f"Rate limit reached: {reached}. Try again in {_duration(quota.wait_s)}."
    raise ApiError(429, message, code=code, kind=quota.refused_by, retry_after_s=quota.wait_s)


def show_quota(call: Call, quota: Quota) -> None:
    limits, headers = call.account.limits, call.headers
    for name, limit, used in (("requests", limits.requests, quota.requests), ("tokens", limits.tokens, quota.tokens)):
        if limit:
            headers[f"x-ratelimit-limit-{name}"] = str(limit)
            headers[f"x-ratelimit-remaining-{name}"] = str(max(0, limit - used))
            headers[f"x-ratelimit-reset-{name}"] = _duration(quota.reset_s)
            if call.speaks_anthropic:
                reset = time.gmtime(math.ceil(time.time() + quota.reset_s))
                headers[f"anthropic-ratelimit-{name}-limit"] = str(limit)
                headers[f"anthropic-ratelimit-{name}-remaining"] = str(max(0, limit - used))
                headers[f"anthropic-ratelimit-{name}-reset"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", reset)


def _duration(seconds: float) -> str:
    """As Go writes it (6ms, 1.5s, 6m0s), rounded up."""
    milliseconds = math.ceil(seconds * 1000)
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    minutes, milliseconds = divmod(milliseconds, 60_000)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + f"{milliseconds / 1000:g}s"


@dataclass(slots=True)
class _Entry:
    expires: float
    tokens: int


@dataclass(slots=True)
class _Window:
    entries: OrderedDict[str, _Entry] = field(default_factory=OrderedDict)  # oldest first
    tokens: int = 0
    running: set[str] = field(default_factory=set)

    def expire(self, now: float) -> None:
        while self.entries and next(iter(self.entries.values())).expires <= now:
            self.tokens -= self.entries.popitem(last=False)[1].tokens

    def wait_to_free(self, now: float, requests: int, tokens: int) -> float:
        for entry in self.entries.values():
            requests, tokens = requests - 1, tokens - entry.tokens
            if requests <= 0 and tokens <= 0:
                return entry.expires - now
        return 0.0

    def quota(self, now: float, refused_by: Limit | None = None, wait_s: float = 0.0) -> Quota:
        reset_s = next(reversed(self.entries.values())).expires - now if self.entries else 0.0
        return Quota(len(self.entries), self.tokens, reset_s, refused_by, wait_s)


class LocalLimiter:
    """For one gateway process. No step awaits, so each is atomic."""

    def __init__(self) -> None:
        self._windows: defaultdict[str, _Window] = defaultdict(_Window)

    async def reserve(self, account: Account, call_id: str, tokens: int) -> Quota:
        limits, window, now = account.limits, self._windows[account.name], time.monotonic()
        window.expire(now)
        requests_over = len(window.entries) + 1 - limits.requests if limits.requests else 0
        tokens_over = window.tokens + tokens - limits.tokens if limits.tokens else 0
        if requests_over > 0 or tokens_over > 0:
            wait_s = window.wait_to_free(now, requests_over, tokens_over)
            return window.quota(now, "requests" if requests_over > 0 else "tokens", wait_s)
        if limits.concurrency and len(window.running) >= limits.concurrency:
            return window.quota(now, "concurrency", CONCURRENCY_WAIT_S)
        window.entries[call_id] = _Entry(now + limits.window_s, tokens)
        window.tokens += tokens
        window.running.add(call_id)
        return window.quota(now)

    async def settle(self, account: Account, call_id: str, tokens: int | None) -> Quota | None:
        window, now = self._windows[account.name], time.monotonic()
        window.expire(now)
        window.running.discard(call_id)
        if entry := window.entries.get(call_id):
            window.tokens += (tokens or 0) - entry.tokens
            if tokens is None:
                del window.entries[call_id]
            else:
                entry.tokens = tokens
        return window.quota(now)

    async def close(self) -> None:
        pass
