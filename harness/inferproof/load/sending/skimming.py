"""Reading the middle of a stream seldom. A read costs far more than the tokens in it.

A stream is read at once until its first token, again from just before the last that is expected, and whenever a look
finds nothing. So those times, and the ends of a long stall, are the kernel's stamps. The times between are estimates.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable
from itertools import accumulate, repeat
from statistics import median

from inferproof.api.exchange import Exchange
from inferproof.load.outcome import Outcome
from inferproof.load.sending.folding import EVENT_ENDS, TEXT
from inferproof.load.sending.response import PutOff, Response
from inferproof.wire.budget import UNCAPPED_TOKENS

_RESOLUTION_MS = 250.0
_LATE_MS = 25.0  # that a look may be
_LEAST_STREAMS = 32
_LEAST_TOKENS = 2.5  # in a pause, for it to be worth taking
_SHORTEST_PAUSE_S = 0.005
_RECENT_REPLIES = 64
_EARLY = 0.95  # the stream may speed up


def stall_resolution_ms(limit_ms: float | None) -> float:
    """A stall this long outlasts a pause, and so is seen at both ends. An objective is never judged on estimates."""
    return min(_RESOLUTION_MS, limit_ms or _RESOLUTION_MS)


class Skimming:
    """`streams` gives the number of calls in flight."""

    def __init__(self, stall_limit_ms: float | None, streams: Callable[[], int]) -> None:
        resolution_ms = stall_resolution_ms(stall_limit_ms)
        self._longest_s, self._streams = max(resolution_ms - _LATE_MS, resolution_ms / 2) / 1000, streams
        self._shares: deque[float] = deque(maxlen=_RECENT_REPLIES)
        self._paces_s: deque[float] = deque(maxlen=_RECENT_REPLIES)
        self._least_share = 0.0  # the fewest chunks that a recent reply had, for each token of its cap
        self._usual_pace_s = 0.0  # from one chunk to the next
        self.skimmed = 0

    def learn(self, outcomes: Iterable[Outcome]) -> None:
        if streamed := [one for one in outcomes if one.chunks and one.ok]:
            self._shares += [one.chunks / (one.cap or UNCAPPED_TOKENS) for one in streamed]
            self._paces_s += [one.decode_s / (one.chunks - 1 or 1) for one in streamed]
            self._least_share, self._usual_pace_s = min(self._shares), median(self._paces_s)

    def pause_s(self, response: Response) -> float:
        """How long a stream may be left alone, from the stamp of its latest read."""
        reads = response.reads
        expected = min(self._least_share * response.cap + (response.opening_events or 0), response.wanted_events)
        tokens = (expected - response.events - 1) * _EARLY
        if tokens < _LEAST_TOKENS or len(reads) < 2 or not response.latest_events:
            return 0.0
        step_s, (_, data) = reads[-1][0] - reads[-2][0], reads[-1]
        # Its own step may hold a stall, and a pause at that pace would run past its end.
        pace_s = min(step_s / response.latest_events, self._usual_pace_s)
        pause_s = min(self._longest_s, tokens * pace_s)
        if pause_s < _LEAST_TOKENS * pace_s or pause_s < _SHORTEST_PAUSE_S:
            return 0.0
        if response.opening_events is None:
            if self._streams() < _LEAST_STREAMS or not (data.endswith(EVENT_ENDS) and TEXT.search(data)):
                return 0.0  # the first token may be still to come
            response.opening_events = response.events - response.latest_events
            self.skimmed += 1
        elif step_s > self._longest_s and type(reads[-1][0]) is not PutOff:
            return 0.0  # after a stall, it may catch up
        return pause_s

    def estimate_token_times(self, exchange: Exchange) -> None:
        """A read has the stamp of its last event. If it was put off, the tokens before that kept the stream's pace."""
        put_off, times_s = [read for read in exchange.reads if type(read[0]) is PutOff], exchange.reply.token_times_s
        if not put_off or len(times_s) < 2:
            return
        last_s, data = put_off[-1]
        stamped = len(times_s)  # the tokens up to the last whose time is its own
        if last_s == times_s[-1] and data.count(b"data:") > stamped - (before := bisect_left(times_s, last_s)):
            stamped = before  # the closing events came with the rest
        pace_s = (times_s[stamped - 1] - times_s[0]) / (stamped - 1) if stamped > 1 else self._usual_pace_s
        for at_s, _ in put_off:
            start, end = bisect_left(times_s, at_s), bisect_right(times_s, at_s)
            if start and (count := end - start - (end <= stamped)) > 0:
                paced_s = list(accumulate(repeat(pace_s, count), initial=times_s[start - 1]))
                count = bisect_left(paced_s, at_s) - 1
                times_s[start : start + count] = paced_s[1 : count + 1]
