"""An endpoint that has begun to fail for every request: which calls came first, and the wait for it to recover."""

import time
from collections.abc import Callable

from inferproof.api.exchange import Ending, Exchange
from inferproof.rules.errors.requests import is_fault
from inferproof.wire.retries import LONGEST_WAIT_S
from inferproof.wire.retry_after import retry_after_s
from inferproof_base.errors import UnreachableError
from inferproof_base.progress import Progress

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 10.0


def is_served(exchange: Exchange) -> bool:
    return exchange.accepted and exchange.ending is Ending.COMPLETE


class Onset:
    """Checks run side by side, so the first to meet an outage is not always the one that brought it on."""

    def __init__(self) -> None:
        self._failed: list[Exchange] = []
        self._served_s = 0.0  # when the newest call that was served began

    def note(self, exchange: Exchange) -> None:
        if is_fault(exchange) or exchange.ending in (Ending.NO_CONNECTION, Ending.TIMEOUT):
            self._failed.append(exchange)
        elif is_served(exchange) and exchange.request.method == "POST":
            self._served_s = max(self._served_s, exchange.started_s)

    def calls(self) -> list[Exchange]:
        """The first to fail since the target last served, with those that were then under way and failed too."""
        recent = [one for one in self._failed if _end_s(one) > self._served_s]
        first_s = min(map(_end_s, recent), default=0)
        return sorted((one for one in recent if one.started_s <= first_s), key=lambda one: one.started_s)


def _end_s(exchange: Exchange) -> float:
    return exchange.started_s + exchange.ended_s


def wait_for_recovery(send_plain: Callable[[], Exchange], progress: Progress, after: str) -> list[Exchange]:
    """Send the plain request, ever more seldom, until it is served. Returns every try."""
    tries, started_s, pause_s = [send_plain()], time.monotonic(), _FIRST_PAUSE_S
    while not is_served(last := tries[-1]):
        left_s = started_s + LONGEST_WAIT_S - time.monotonic()
        stated_s = retry_after_s(last) or 0
        if left_s <= stated_s or last.final or last.status == 429 or last.ending is Ending.TIMEOUT:
            raise UnreachableError(
                "The target stopped answering the plain request that it had answered at the start, "
                f"after {after.rstrip('.')}.",
                got=last.summary(),
                fix="Look at the server's log, then run again. --skip leaves out an area that brings it down.",
            )
        progress.status(f"Waiting up to {left_s:.0f} s for the target to recover ({last.summary()})")
        time.sleep(min(max(pause_s, stated_s), left_s))
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        tries.append(send_plain())
    return tries
