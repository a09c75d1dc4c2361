"""Reading the middle of a stream seldom. A read costs far more than the tokens in it.

A stream is read at once until its first token, again from just before the last that is expected, and whenever a look
finds nothing. So those times, and the ends of a long stall, are the kernel's stamps. The times between are estimates.
"""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise

from inferproof.load.outcome import Outcome
from inferproof.load.sending.folding import TEXT
from inferproof.load.sending.response import Mark, Response
from inferproof.wire.budget import UNCAPPED_TOKENS

_RESOLUTION_MS = 250.0
_LEAST_STREAMS = 32
_LEAST_TOKENS = 2.5  # in a pause, for it to be worth taking
_SHORTEST_PAUSE_S = 0.005
_RECENT_REPLIES, _RECENT_READS = 64, 5
_EARLY = 0.9  # the stream may speed up


def stall_resolution_ms(limit_ms: float | None) -> float:
    """A stall this long holds a whole pause, and so is seen at both ends. An objective is never judged on estimates."""
    return min(_RESOLUTION_MS, limit_ms or _RESOLUTION_MS)


def _pace_s(marks: list[Mark]) -> float:
    """Without the longest step: a stall would make the stream look slow, and a pause would run past its end."""
    seconds, events = marks[-1][0] - marks[0][0], marks[-1][2] - marks[0][2]
    if len(marks) > 2:
        longest_s, its_events = max([(late[0] - early[0], late[2] - early[2]) for early, late in pairwise(marks)])
        seconds, events = seconds - longest_s, events - its_events
    return seconds / (events or 1)


class Skimming:
    """`streams` gives the number of calls in flight."""

    def __init__(self, stall_limit_ms: float | None, streams: Callable[[], int]) -> None:
        self._longest_s, self._streams = stall_resolution_ms(stall_limit_ms) / 2000, streams
        self._shares: deque[float] = deque(maxlen=_RECENT_REPLIES)
        self._least_share = 0.0  # the fewest chunks that a recent reply had, for each token of its cap
        self.skimmed = 0

    def learn(self, outcomes: Iterable[Outcome]) -> None:
        self._shares += (one.chunks / (one.cap or UNCAPPED_TOKENS) for one in outcomes if one.ok and one.chunks)
        self._least_share = min(self._shares, default=0.0)

    def pause_s(self, response: Response) -> float:
        """How long a stream that has just been read may be left alone."""
        marks, since = response.marks, response.paced_since
        if since is None:
            if len(marks) < 2 or not response.chunked or self._streams() < _LEAST_STREAMS:
                return 0.0
            since = marks[-2]
        tokens = (min(self._least_share * response.cap, response.most_wanted) - marks[-1][2] - 1) * _EARLY
        if tokens < _LEAST_TOKENS:
            return 0.0
        pace_s = _pace_s([mark for mark in marks[-_RECENT_READS:] if mark[1] >= since[1]])
        pause_s = min(self._longest_s, tokens * pace_s)
        if pause_s < _LEAST_TOKENS * pace_s or pause_s < _SHORTEST_PAUSE_S:
            return 0.0
        if response.paced_since is None:
            if not TEXT.search(b"".join(response.pieces[since[1] :])):  # the first token is still to come
                return 0.0
            response.paced_since = since
            self.skimmed += 1
        return pause_s
