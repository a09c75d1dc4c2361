"""Limiter algorithms. Time is passed in, so that they also run on a simulated clock."""

import math
from abc import ABC, abstractmethod

_BISECTIONS = 30


class Meter(ABC):
    def __init__(self, limit: float, window_s: float) -> None:
        self.limit, self.window_s = limit, window_s

    @abstractmethod
    def used(self, now: float) -> float:
        """Never rises as time passes."""

    @abstractmethod
    def charge(self, now: float, amount: float) -> None: ...

    def fits(self, now: float, amount: float) -> bool:
        return self.used(now) + amount <= self.limit + 1e-9

    def wait_s(self, now: float, amount: float) -> float:
        """Until this much fits; with the whole limit, until the quota is full again."""
        if self.fits(now, amount):
            return 0.0
        early, late = 0.0, 64 * self.window_s
        for _ in range(_BISECTIONS):
            middle = (early + late) / 2
            early, late = (early, middle) if self.fits(now + middle, min(amount, self.limit)) else (middle, late)
        return late


class FirstCallWindow(Meter):
    """A counter that expires one window after the call that opened it."""

    _count, _ends = 0.0, -math.inf

    def used(self, now: float) -> float:
        return self._count if now < self._ends else 0.0

    def charge(self, now: float, amount: float) -> None:
        self._count = self.used(now) + amount
        self._ends = self._end(now)

    def _end(self, now: float) -> float:
        return self._ends if now < self._ends else now + self.window_s


class FixedWindow(FirstCallWindow):
    """A counter that is cleared by the clock."""

    def _end(self, now: float) -> float:
        return (now // self.window_s + 1) * self.window_s


class RenewedWindow(FirstCallWindow):
    """Broken: each call puts off the counter's expiry, so steady traffic never clears it."""

    def _end(self, now: float) -> float:
        return now + self.window_s


class SlidingLog(Meter):
    def __init__(self, limit: float, window_s: float) -> None:
        super().__init__(limit, window_s)
        self._log: list[tuple[float, float]] = []

    def used(self, now: float) -> float:
        return sum(amount for at, amount in self._log if at > now - self.window_s)

    def charge(self, now: float, amount: float) -> None:
        self._log = [*(entry for entry in self._log if entry[0] > now - self.window_s), (now, amount)]


class SlidingCounter(Meter):
    """This window's count, and as much of the last one's as a sliding window would still cover."""

    def __init__(self, limit: float, window_s: float) -> None:
        super().__init__(limit, window_s)
        self._counts: dict[float, float] = {}

    def used(self, now: float) -> float:
        index, into_s = divmod(now, self.window_s)
        return self._counts.get(index, 0) + self._counts.get(index - 1, 0) * (1 - into_s / self.window_s)

    def charge(self, now: float, amount: float) -> None:
        index = now // self.window_s
        self._counts = {index - 1: self._counts.get(index - 1, 0), index: self._counts.get(index, 0) + amount}


class TokenBucket(Meter):
    """In the form of GCRA: all that it keeps is when the bucket will be full again."""

    _full_at = -math.inf

    def used(self, now: float) -> float:
        return max(0.0, self._full_at - now) * self.limit / self.window_s

    def charge(self, now: float, amount: float) -> None:
        self._full_at = max(self._full_at, now) + amount * self.window_s / self.limit


class SlicedWindow(SlidingLog):
    """Also spreads the limit over the window, as when 60 a minute is enforced as 1 a second."""

    _SLICES = 5

    def __init__(self, limit: float, window_s: float) -> None:
        super().__init__(limit, window_s)
        each = math.ceil(limit / self._SLICES)
        self._slice = FixedWindow(each, window_s * each / limit)

    def fits(self, now: float, amount: float) -> bool:
        return super().fits(now, amount) and self._slice.fits(now, min(amount, self._slice.limit))

    def charge(self, now: float, amount: float) -> None:
        super().charge(now, amount)
        self._slice.charge(now, amount)
