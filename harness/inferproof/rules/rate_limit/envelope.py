"""Whether any correct limiter could have admitted these calls.

Fixed, first-call and sliding windows all keep to the limit within back-to-back windows, for some choice of where
those start. Token buckets and GCRA keep to the limit plus what has dripped in. A history is over the limit only if
neither explains it, whenever within its interval each call was counted.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

CLOCK_STEP = 1 / 60  # of a window: a limiter may count a minute in whole seconds
_RESOLUTION = 512  # a larger limit is judged in lots, each a 512th of it


@dataclass(frozen=True)
class Charge:
    """At least `amount` was counted, at some moment from `earliest_s` to `latest_s`."""

    earliest_s: float
    latest_s: float
    amount: int = 1


@dataclass(frozen=True)
class Envelope:
    limit: int
    window_s: float
    late: bool = False  # a call may be admitted while any quota is left, and charged when it ends

    def explains(self, charges: Sequence[Charge]) -> bool:
        return self._fits_a_ticking_bucket(charges) or self.fits_windows(charges)

    def fits_a_bucket(self, charges: Sequence[Charge]) -> bool:
        return not (self._admits_in_debt(charges) if self.late else self._overflows(charges))

    def _fits_a_ticking_bucket(self, charges: Sequence[Charge]) -> bool:
        """A bucket that is filled by a timer gives one call extra when a tick falls in a burst: once is chance."""
        if self.late:
            return self.fits_a_bucket(charges)
        return self._overflows(charges) < 2 and not self._overflows(charges, spare=1)

    def fits_windows(self, charges: Sequence[Charge]) -> bool:
        earliest, latest = self._lots(charges)
        room, step_s = math.ceil(self.limit / self._lot), CLOCK_STEP * self.window_s
        free_s = [-math.inf]  # the soonest that a new window can start, once the first n lots are in windows
        first = 0  # the earliest lot that can share a window with the last one; that leaves the most time
        for last, last_s in enumerate(earliest):
            while True:
                if first > last:
                    return False
                start_s = max(free_s[first], last_s - self.window_s - step_s)
                overfull = last - first >= room and (not self.late or last_s > latest[first + room])
                if start_s <= latest[first] and not overfull:
                    break
                first += 1
            free_s.append(start_s + self.window_s - step_s)
        return True

    def _overflows(self, charges: Sequence[Charge], spare: int = 0) -> int:
        """In how many separate stretches more was admitted than a full bucket and its drip hold."""
        count, lowest = 0, math.inf
        for position, (earliest_s, latest_s) in enumerate(zip(*self._lots(charges), strict=True)):
            lowest = min(lowest, position * self._lot - self._drip(earliest_s))
            if position * self._lot + 1 - self._drip(latest_s) - lowest > self._capacity + spare:
                count, lowest = count + 1, math.inf
        return count

    def _admits_in_debt(self, charges: Sequence[Charge]) -> bool:
        earliest, latest = self._lots(charges)
        lowest = list(accumulate((n * self._lot - self._drip(at_s) for n, at_s in enumerate(earliest)), min))
        for call in charges:
            last = bisect_left(latest, call.earliest_s) - 1
            if last >= 0 and last * self._lot + 1 - self._drip(call.latest_s) - lowest[last] > self._capacity:
                return True
        return False

    @property
    def _lot(self) -> int:
        return math.ceil(self.limit / _RESOLUTION)

    @property
    def _capacity(self) -> float:
        return self.limit * (1 + CLOCK_STEP)

    def _drip(self, seconds: float) -> float:
        return seconds * self.limit / self.window_s

    def _lots(self, charges: Sequence[Charge]) -> tuple[list[float], list[float]]:
        """Bounds on when the nth lot was counted. They hold in whatever order the server saw overlapping calls."""

        def times(moments: list[tuple[float, int]]) -> list[float]:
            lots: list[float] = []
            total = 0
            for at_s, amount in sorted(moments):
                total += amount
                lots += [at_s] * (total // self._lot - len(lots))
            return lots

        # No call needs to count for more than twice the limit, and an absurd usage must not exhaust memory.
        amounts = [min(charge.amount, 2 * self.limit) for charge in charges]
        return (
            times([(charge.earliest_s, amount) for charge, amount in zip(charges, amounts, strict=True)]),
            times([(charge.latest_s, amount) for charge, amount in zip(charges, amounts, strict=True)]),
        )
