"""Sending a request that must be refused, and reading the refusal of one that need not be."""

import re
from dataclasses import replace

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.checks.check import Inconclusive, Unsupported
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import before_stream, is_retried, is_server_error, no_hang, not_retried
from inferproof.rules.outcomes import key_refused, not_offered
from inferproof.wire.retry_after import retry_after_s

_ABOUT_QUOTA = re.compile(r"\brate|quota|too many|too large|per min|limit (?:reached|exceeded)|overload|busy", re.I)


def send_invalid(probe: Probe, request: Request, flaw: str | None = None) -> Exchange:
    """Also judges how it is refused: with a status that clients do not retry, and before any event.

    `flaw` names what is wrong, where routes spell that differently.
    """
    request = replace(request, legal=False)
    last = probe.sender.once(request, flaw=flaw)
    if last.ending is Ending.TIMEOUT:
        last = probe.sender.retry_hang(last)
    if _is_throttled(last):
        last = probe.sender.send_with_retries(request, flaw=flaw)
    proven = probe.tally.score(not_retried, request.route_name).smallest
    if _fails(last) and not is_server_error(last) and (proven is None or proven.tolerated):
        last = probe.sender.pursue(last, _fails)  # the sender has done so already for a 5xx
    if not _fails(last):
        probe.judge(not_retried, last)
    probe.judge(before_stream, last)
    probe.judge(no_hang, last)
    return last


def require_offered(first: Exchange, feature: str) -> None:
    """Ends the check unless the simplest request for a feature was served."""
    if not_offered(first):
        raise Unsupported(f"The endpoint does not offer {feature} ({first.summary()}).")
    if key_refused(first):
        raise Inconclusive(f"The key is refused for {feature} ({first.summary()}). Use one that may call it.")
    if not first.ok:
        raise Inconclusive(f"The simplest request for {feature} failed ({first.summary()}).")


def _is_throttled(exchange: Exchange) -> bool:
    error = exchange.reply.error
    stated = retry_after_s(exchange) is not None or bool(error and _ABOUT_QUOTA.search(error.message))
    return exchange.status == 429 and stated


def _fails(exchange: Exchange) -> bool:
    return is_retried(exchange) and not _is_throttled(exchange)
