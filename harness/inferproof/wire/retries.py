"""Trying again after a passing refusal or fault, as a well-behaved client does."""

import time
from collections.abc import Callable

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.refusal import Refusal
from inferproof.wire.quota import waiting_cannot_help
from inferproof.wire.retry_after import retry_after_s
from inferproof_base.progress import Progress

LONGEST_WAIT_S = 120.0
_BACKOFF_S = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # outlasts a one-minute window that states no wait
_FAULT_RETRIES = 2


def send_with_retries(
    attempt: Callable[[], Exchange], progress: Progress, *, faults: bool = True, first: Exchange | None = None
) -> Exchange:
    """The first outcome that waiting would not change, or the last one tried.

    `faults` includes 5xx and no reply. `first` is an attempt that was made already.
    """
    refusals = failures = 0
    waited_s = 0.0
    while True:
        exchange = first or attempt()
        passed_s, first = time.monotonic() - first.started_s - first.ended_s if first else 0, None
        stated = retry_after_s(exchange)
        if exchange.status == 429 and refusals < len(_BACKOFF_S):
            # That a call is too large is partly a guess, so a stated wait still gets one try.
            if exchange.refusal is Refusal.CREDIT or (waiting_cannot_help(exchange) and (refusals or stated is None)):
                return exchange
            # A stated wait that did not work is not trusted again.
            wait_s = _BACKOFF_S[refusals] if stated is None else max(stated, _BACKOFF_S[refusals] if refusals else 0)
            refusals += 1
        elif (exchange.status in (408, 409) or (faults and _may_pass(exchange))) and failures < _FAULT_RETRIES:
            wait_s = stated if stated is not None else 0.05 * 4**failures
            failures += 1
        else:
            return exchange
        waited_s += wait_s
        if waited_s > LONGEST_WAIT_S:
            return exchange
        if wait_s >= 1:
            progress.status(f"HTTP {exchange.status}: waiting {wait_s:.0f} s")
        time.sleep(max(wait_s - passed_s, 0) + 0.01)


def _may_pass(exchange: Exchange) -> bool:
    if exchange.status is None:
        return exchange.ending is not Ending.TIMEOUT
    return exchange.status >= 500 and exchange.status != 501
