"""Robust statistics that carry their uncertainty through arithmetic, by the bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inferproof.report.wording import ms, number
from inferproof.results.stages import Figure

_DRAWS = 400
_LEAST_SPAN = 4  # tokens
_MOST_IN_PAIRS = 64  # pairs grow with the square, so a larger sample is thinned to its quantiles

Point = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The first draw is from the samples as they were; each other is from a resampling of them."""

    draws: NDArray[np.float64]

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls(np.full(_DRAWS + 1, float(value)))

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @property
    def low(self) -> float:
        return min(self.value, float(np.percentile(self.draws, 2.5)))

    @property
    def high(self) -> float:
        return max(self.value, float(np.percentile(self.draws, 97.5)))

    def __str__(self) -> str:
        return f"{ms(self.value)} ({number(self.low, 2)} to {number(self.high, 2)})"

    def figure(self) -> Figure:
        return Figure(ms=round(self.value, 3), low_ms=round(self.low, 3), high_ms=round(self.high, 3))

    def at_least(self, other: "Estimate | float") -> "Estimate":
        return Estimate(np.maximum(self.draws, _draws(other)))

    def at_most(self, other: "Estimate | float") -> "Estimate":
        return Estimate(np.minimum(self.draws, _draws(other)))

    def __add__(self, other: "Estimate | float") -> "Estimate":
        return Estimate(self.draws + _draws(other))

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return Estimate(self.draws - _draws(other))

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.draws * factor)


ZERO = Estimate.exact(0)


def _draws(value: Estimate | float) -> NDArray[np.float64] | float:
    return value.draws if isinstance(value, Estimate) else value


def _resampled(values: Sequence[float] | Sequence[Point]) -> NDArray[np.float64]:
    data = np.asarray(values, dtype=float)
    # Seeded by the data: the same samples always give the same interval, and their errors cancel in a difference.
    chance = np.random.default_rng(np.frombuffer(data.tobytes(), dtype=np.uint32))
    return data[np.vstack([np.arange(len(data)), chance.integers(len(data), size=(_DRAWS, len(data)))])]


def _thinned(values: Sequence[float]) -> NDArray[np.float64]:
    rows = np.sort(_resampled(values), axis=1)
    kept = min(len(values), _MOST_IN_PAIRS)
    return rows[:, ((np.arange(kept) + 0.5) * len(values) / kept).astype(int)]


def median(values: Sequence[float]) -> Estimate:
    return Estimate(np.median(_resampled(values), axis=1))


def mean(values: Sequence[float]) -> Estimate:
    return Estimate(np.mean(_resampled(values), axis=1))


def shift(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """The median of all differences (Hodges-Lehmann). Unlike a difference of medians, it is steady with two modes."""
    return Estimate(np.median(_thinned(after)[:, :, None] - _thinned(before)[:, None, :], axis=(1, 2)))


def slope(short: Sequence[Point], long: Sequence[Point]) -> Estimate | None:
    """The median slope from a short call to a long one (Theil-Sen). None if their sizes hardly differ."""
    if not short or not long:
        return None
    usual = np.median([size for size, _ in short])
    short = [point for point in short if point[0] <= usual][:_MOST_IN_PAIRS]
    least = max(size for size, _ in short) + _LEAST_SPAN
    long = [point for point in long if point[0] >= least][:_MOST_IN_PAIRS]
    if len(long) < 2:
        return None
    steps = _resampled(long)[:, :, None, :] - _resampled(short)[:, None, :, :]
    return Estimate(np.median(steps[..., 1] / steps[..., 0], axis=(1, 2)))
