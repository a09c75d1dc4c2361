"""Serving many streams in one wake-up. Waking for each token would cost more than all the rest of the work.

This costs no accuracy where the kernel stamps the reads, as long as a stream's tokens come further apart than a pause.
"""

import time
from collections.abc import Callable

import gevent
from gevent.monkey import get_original

from inferproof.load.sending.connection import KERNEL_STAMPS

_LONGEST_S, _SHORTEST_S = 0.007, 0.0002
_SHARE_OF_A_GAP = 0.65
_LEAST_READS = 3  # expected in a pause, for it to be worth taking
_sleep = get_original("time", "sleep")


class PollBatcher:
    """`streams` gives how many calls are waiting for tokens, or 0 while something else must not wait."""

    def __init__(self, token_gap_s: float, streams: Callable[[], int]) -> None:
        self._pause_s = min(_LONGEST_S, token_gap_s * _SHARE_OF_A_GAP)
        self._least_streams, self._streams = _LEAST_READS * token_gap_s / max(self._pause_s, _SHORTEST_S), streams
        self._woke_s = 0.0
        self.due_s = float("inf")  # no pause lasts beyond this moment
        self._watcher = gevent.get_hub().loop.prepare(ref=False, priority=-2)  # runs last before each poll
        if KERNEL_STAMPS and self._pause_s >= _SHORTEST_S:
            self._watcher.start(self._pause)

    def _pause(self) -> None:
        if self._streams() >= self._least_streams:
            rest_s = min(self._woke_s + self._pause_s, self.due_s) - time.monotonic()
            if rest_s > _SHORTEST_S / 2:
                _sleep(rest_s)
            self._woke_s = time.monotonic()

    def close(self) -> None:
        self._watcher.stop()
        self._watcher.close()
