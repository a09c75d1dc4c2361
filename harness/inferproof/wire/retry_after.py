"""How long a refusal asks the client to wait, read as the official client reads it."""

import math
from email.utils import mktime_tz, parsedate_tz

from inferproof.api.exchange import Exchange


def retry_after_s(exchange: Exchange) -> float | None:
    milliseconds = _number(exchange.header("retry-after-ms"))
    return stated_wait_s(exchange) if milliseconds is None else milliseconds / 1000


def stated_wait_s(exchange: Exchange) -> float | None:
    """`Retry-After` alone. A date counts from the reply's own `Date`, so that clock skew does not matter."""
    value = exchange.header("retry-after")
    seconds = _number(value)
    if seconds is not None:
        return seconds
    moment = _date(value)
    return None if moment is None else moment - (_date(exchange.header("date")) or exchange.unix_time)


def forbids_retry(exchange: Exchange) -> bool:
    return exchange.header("x-should-retry") == "false"


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _date(text: str | None) -> float | None:
    try:
        parsed = parsedate_tz(text)
        return None if parsed is None else float(mktime_tz(parsed))
    except (ValueError, OverflowError):
        return None
