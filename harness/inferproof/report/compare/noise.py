"""How far a figure may lie from the truth, given how many calls it rests on. Intervals are 99%."""

import math
from collections.abc import Sequence
from itertools import pairwise

from inferproof.results.load import Percentiles

Interval = tuple[float, float]
UNKNOWN: Interval = (-math.inf, math.inf)
_Z = 2.576
_FEWEST_BEYOND = 5


def percentile_interval(times: Percentiles, share: float, in_flight: float) -> Interval:
    """By ranks. Calls that overlap share every hiccup, so `in_flight` of them count as one."""
    if round(times.count * (1 - share), 6) < _FEWEST_BEYOND:
        return UNKNOWN
    independent = max(times.count / max(in_flight, 1), 1)
    reach = _Z * math.sqrt(share * (1 - share) / independent)
    known = [(0, times.min), (0.5, times.p50), (0.9, times.p90), (0.95, times.p95), (0.99, times.p99), (1, times.max)]
    low, high = max(share - reach, 0), min(share + reach, 1)
    if independent * (1 - share) >= _FEWEST_BEYOND:
        return _between(known, low), _between(known, high)
    return max(ms for rank, ms in known if rank <= low), min(ms for rank, ms in known if rank >= high)


def _between(known: Sequence[tuple[float, float]], rank: float) -> float:
    (left, below), (right, above) = next(pair for pair in pairwise(known) if rank <= pair[1][0])
    return below + (above - below) * (rank - left) / (right - left)


def share_interval(hits: int, count: int) -> Interval:
    """Wilson's."""
    if not 0 <= hits <= count or not count:
        return UNKNOWN
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return middle - reach, middle + reach


def rate_interval(rate: float, by_interval: Sequence[float]) -> Interval:
    """From how the rate varied along the run."""
    if (count := len(by_interval)) < _FEWEST_BEYOND:
        return UNKNOWN
    mean = sum(by_interval) / count
    reach = _Z * math.hypot(*(one - mean for one in by_interval)) / math.sqrt(count * (count - 1))
    return rate - reach, rate + reach
