"""Sending a request that must be refused."""

import re
from dataclasses import replace

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.checks.confirmation import confirm_failure
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import before_stream, is_retried, no_hang, not_retried
from inferproof.wire.retry_after import retry_after_s

_ABOUT_QUOTA = re.compile(r"\brate|quota|too many|too large|per min|limit (?:reached|exceeded)|overload|busy", re.I)


def send_invalid(probe: Probe, request: Request) -> Exchange:
    """Also judges how it is refused: with a status that clients do not retry, and before any event."""
    request = replace(request, legal=False)
    history = [probe.send_once(request)]
    if history[0].ending is Ending.TIMEOUT:
        history = [probe.sender.retry_hang(history[0])]
    if _is_throttled(history[0]) or history[0].ending is Ending.NO_CONNECTION:
        history = [probe.send(request)]
    proven = probe.tally.score(not_retried).smallest
    if not _is_throttled(history[0]) and (proven is None or proven.tolerated):
        history = confirm_failure(probe.send_once, history, probe.preflight.baseline.request, _fails)
    last = next(one for one in reversed(history) if one.request == request)
    probe.judge(not_retried, *(history if _fails(last) else [last]))
    probe.judge(before_stream, last)
    probe.judge(no_hang, last)
    return last


def _is_throttled(exchange: Exchange) -> bool:
    error = exchange.reply.error
    stated = retry_after_s(exchange) is not None or bool(error and _ABOUT_QUOTA.search(error.message))
    return exchange.status == 429 and stated


def _fails(exchange: Exchange) -> bool:
    return is_retried(exchange) and not _is_throttled(exchange)
