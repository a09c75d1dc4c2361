"""What a reply says about a rate limit: its quota headers, and the kind of its refusal."""

import re
from dataclasses import dataclass
from typing import Literal

from inferproof.api.exchange import Exchange
from inferproof.api.refusal import Refusal
from inferproof.wire.retry_after import forbids_retry

Kind = Literal["requests", "tokens"]
KINDS: tuple[Kind, ...] = ("requests", "tokens")
FIELDS = ("limit", "remaining", "reset")

_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS_S)})")
_LONGEST_DURATION = 64


def duration_s(text: str) -> float | None:
    """A duration as Go writes it, such as 6ms, 1.5s or 6m0s. None for anything else, a negative one included."""
    if text == "0":
        return 0.0
    terms = _TERM.findall(text[:_LONGEST_DURATION])
    if not terms or "".join(number + unit for number, unit in terms) != text:
        return None
    return sum(float(number) * _UNITS_S[unit] for number, unit in terms)


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,20}", text) else None


def header_name(field: str, kind: Kind) -> str:
    return f"x-ratelimit-{field}-{kind}"


def quota_header(exchange: Exchange, field: str, kind: Kind) -> str | None:
    """Under OpenAI's name, or else under Anthropic's."""
    return exchange.header(header_name(field, kind)) or exchange.header(f"anthropic-ratelimit-{kind}-{field}")


@dataclass(frozen=True)
class Quota:
    """A field is None where its header is absent or malformed."""

    limit: int | None
    remaining: int | None
    reset_s: float | None

    @classmethod
    def of(cls, exchange: Exchange, kind: Kind) -> "Quota":
        limit, remaining, reset = (quota_header(exchange, field, kind) or "" for field in FIELDS)
        if kind == "tokens" and not exchange.header(header_name("remaining", kind)):
            remaining = ""  # Anthropic rounds it to thousands
        return cls(whole_number(limit), whole_number(remaining), duration_s(reset))


def waiting_cannot_help(exchange: Exchange) -> bool:
    """A 429 for spent credit, or for a request that is larger than the whole token limit."""
    request = exchange.request
    if exchange.refusal in (Refusal.CREDIT, Refusal.PLAN) or forbids_retry(exchange):
        return True
    limit = Quota.of(exchange, "tokens").limit
    return bool(limit and len(request.body) // 4 + (request.cap or 0) * request.choice_count > limit)
