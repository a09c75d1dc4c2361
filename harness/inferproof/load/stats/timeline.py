"""The course of a run. Its intervals double in length whenever there would be too many."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from inferproof.load.outcome import Outcome
from inferproof.load.stats.distribution import Distribution
from inferproof.load.stats.totals import share_before, token_span
from inferproof.results.load import Moment

_MOST_INTERVALS = 240
_OPEN_INTERVALS = 3  # the latest, whose histograms stay unpacked
_CHARTED = ("ttft_ms", "itl_ms", "e2e_ms")
_STAGE = "stage "


class _Interval:
    def __init__(self) -> None:
        self.sums: defaultdict[str, float] = defaultdict(float)
        self.samples: defaultdict[str, int] = defaultdict(int)  # for the sums that make a mean
        self.latencies = {name: Distribution(digits=2) for name in _CHARTED}
        self.summary: dict[str, float] | None = {}  # None while the histograms have news

    def sample(self, name: str, value: float) -> None:
        self.sums[name] += value
        self.samples[name] += 1

    def merge(self, other: "_Interval") -> "_Interval":
        for name, value in other.sums.items():
            self.sums[name] += value
        for name, count in other.samples.items():
            self.samples[name] += count
        for name, values in other.latencies.items():
            self.latencies[name].merge(values)
        self.summary = None
        self.summarise()
        return self

    def summarise(self) -> dict[str, float]:
        if self.summary is None:
            self.summary = {}
            for name, values in self.latencies.items():
                if values.count:
                    self.summary |= zip(
                        (f"{name[:-3]}_p50_ms", f"{name[:-3]}_p99_ms"), values.at((50, 99)), strict=True
                    )
                values.pack()
        return self.summary


class Timeline:
    def __init__(self, step_s: float = 1.0) -> None:
        self._step_s = step_s
        self._intervals: list[_Interval] = []

    def _position(self, at_s: float) -> int:
        while at_s >= self._step_s * _MOST_INTERVALS:
            pairs = zip(self._intervals[::2], [*self._intervals[1::2], _Interval()], strict=False)
            self._intervals, self._step_s = [first.merge(second) for first, second in pairs], self._step_s * 2
        position = int(max(at_s, 0) / self._step_s)
        while len(self._intervals) <= position:
            self._intervals.append(_Interval())
            for interval in self._intervals[-_OPEN_INTERVALS - 1 : -_OPEN_INTERVALS]:
                interval.summarise()
        return position

    def _at(self, at_s: float) -> _Interval:
        position = self._position(at_s)  # first, since it may replace the list
        return self._intervals[position]

    def add(self, outcome: Outcome) -> None:
        last = self._at(outcome.ended_s)
        self._at(outcome.started_s).sums["sent"] += 1
        last.sums["errors"] += outcome.cause is not None
        start_s, length_s = token_span(outcome)
        before = 0.0
        for position in range(self._position(start_s), self._position(outcome.ended_s) + 1):
            share = share_before(start_s, length_s, (position + 1) * self._step_s)
            self._intervals[position].sums["output_tokens"] += outcome.output_tokens * (share - before)
            before = share
        if outcome.ok:
            last.sums["requests"] += 1
            last.summary = None
            for name, ms in outcome.latencies_ms().items():
                if name in _CHARTED:
                    last.latencies[name].add(ms)
            for name, ms in outcome.stage_ms.items():
                last.sample(_STAGE + name, ms)

    def sample(self, at_s: float, gauges: Mapping[str, float]) -> None:
        """Gauges by their names in Moment. Preemptions add up; the others are averaged."""
        interval = self._at(at_s)
        for name, value in gauges.items():
            interval.sample(name, value)

    def moments(self, until_s: float) -> list[Moment]:
        moments = []
        for position, interval in enumerate(self._intervals):
            length_s = min(self._step_s, until_s - position * self._step_s)
            if length_s <= 0 or (position and length_s < self._step_s / 4):  # a sliver's rates are noise
                break
            means = {name: round(interval.sums[name] / count, 5) for name, count in interval.samples.items()}
            fields: dict[str, Any] = {"in_flight": 0} | means | interval.summarise()
            for name in ("sent", "requests", "errors", "output_tokens"):
                fields[f"{name}_per_s"] = round(interval.sums[name] / length_s, 3)
            if "engine_preemptions" in means:
                fields["engine_preemptions"] = interval.sums["engine_preemptions"]
            stage_ms = {name.removeprefix(_STAGE): ms for name, ms in means.items() if name.startswith(_STAGE)}
            moments.append(Moment(at_s=round(position * self._step_s + length_s, 3), stage_ms=stage_ms, **fields))
        return moments
