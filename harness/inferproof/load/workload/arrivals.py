"""When open-loop calls begin. Every worker draws the same schedule, and takes its turn from it."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

from inferproof.load.workload.scenario import Scenario


class _Stretch(NamedTuple):
    """A time in which the rate changes at a steady pace, or not at all."""

    length_s: float
    first_rate: float
    last_rate: float

    @property
    def arrivals(self) -> float:
        return self.length_s * (self.first_rate + self.last_rate) / 2

    def time_of(self, arrivals: float) -> float:
        slope = (self.last_rate - self.first_rate) / self.length_s
        if not slope:
            return arrivals / self.first_rate
        return (math.sqrt(self.first_rate**2 + 2 * slope * arrivals) - self.first_rate) / slope


def _stretches(scenario: Scenario, rate: float, duration_s: float) -> list[_Stretch]:
    if scenario.ramp_from is not None:
        return [_Stretch(duration_s, rate * scenario.ramp_from, rate)]
    if spike := scenario.spike:
        shares = ((spike.start, rate), (spike.end - spike.start, rate * spike.times), (1 - spike.end, rate))
        return [_Stretch(share * duration_s, level, level) for share, level in shares if share]
    return [_Stretch(duration_s, rate, rate)]


def mean_rate(scenario: Scenario, rate: float) -> float:
    return sum(stretch.arrivals for stretch in _stretches(scenario, rate, 1.0))


def arrival_times(scenario: Scenario, rate: float, duration_s: float | None, rng: random.Random) -> Iterator[float]:
    poisson = scenario.arrivals == "poisson"
    if duration_s is None:
        gaps = (rng.expovariate(rate) if poisson else 1 / rate for _ in itertools.count())
        yield from itertools.accumulate(gaps, initial=0.0)
        return
    stretches = _stretches(scenario, rate, duration_s)
    total = sum(stretch.arrivals for stretch in stretches)
    count = max(1, math.ceil(round(total, 6)))
    begun_s = passed = 0.0
    for position in (share * total for share in _sorted_uniform(count, rng)) if poisson else range(count):
        while len(stretches) > 1 and position >= passed + stretches[0].arrivals:
            done = stretches.pop(0)
            begun_s, passed = begun_s + done.length_s, passed + done.arrivals
        yield begun_s + stretches[0].time_of(position - passed)


def _sorted_uniform(count: int, rng: random.Random) -> Iterator[float]:
    """A Poisson process given its count: as bursty as any, yet at exactly the rate asked for."""
    rest = 1.0
    for remaining in range(count, 0, -1):
        rest *= rng.random() ** (1 / remaining)
        yield 1 - rest
