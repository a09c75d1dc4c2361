"""Whether the load generator, not the target, was the limit."""

import os
from collections.abc import Mapping

from inferproof.load.pulse import WorkerReport
from inferproof.load.stats.distribution import Distribution
from inferproof.results.load import Generator

_BUSY_SHARE = 0.85  # of one core
_BUSY_WINDOW_S = 2.0
_LEAST_LAG_MS = 25.0
_LAG_SHARE = 0.1  # of the median wait for a first token


class Saturation:
    def __init__(self) -> None:
        self._lag = Distribution()
        self._first: dict[str, WorkerReport] = {}
        self._marks: dict[str, WorkerReport] = {}
        self._latest: dict[str, WorkerReport] = {}
        self._peak_share = 0.0

    def add(self, worker: str, pulse: WorkerReport) -> None:
        for ms in pulse["lags_ms"]:
            self._lag.add(ms)
        pulse = pulse | {"outcomes": [], "lags_ms": []}
        self._first.setdefault(worker, pulse)
        mark, self._latest[worker] = self._marks.setdefault(worker, pulse), pulse
        if pulse["at_s"] - mark["at_s"] >= _BUSY_WINDOW_S:
            self._peak_share, self._marks[worker] = max(self._peak_share, _cpu_share(mark, pulse)), pulse

    def verdict(self, latencies: Mapping[str, Distribution]) -> Generator:
        ends = [(self._first[worker], pulse) for worker, pulse in self._latest.items()]
        share = max((_cpu_share(first, last) for first, last in ends), default=0.0)
        unsent = sum(last["unsent"] - first["unsent"] for first, last in ends)
        wait = latencies.get("ttft_ms") or latencies.get("e2e_ms")
        lag = self._lag.percentiles()
        lagged = lag is not None and lag.p99 > max(_LEAST_LAG_MS, _LAG_SHARE * wait.at([50])[0] if wait else 0)
        advice = None
        if (peak := max(share, self._peak_share)) > _BUSY_SHARE:
            advice = f"A generator process used {peak:.0%} of a core. {_more_processes(len(ends))}"
        elif lag and lagged:
            advice = (
                f"The generator ran up to {lag.p99:,.0f} ms late (p99) while using {share:.0%} of a core. "
                "If other programs use this machine, the target among them, run it elsewhere; else raise --processes."
            )
        elif unsent:
            advice = "Raise the open-file limit (ulimit -n), or --processes."
        if unsent:
            advice = f"{unsent:,} calls could not be sent. {advice}"
        return Generator(
            saturated=advice is not None,
            advice=advice,
            processes=len(ends),
            cpu_share=round(share, 3),
            cpu_s=round(sum(last["cpu_s"] - first["cpu_s"] for first, last in ends), 3),
            lag_ms=lag,
            unsent=unsent,
        )


def _cpu_share(earlier: WorkerReport, later: WorkerReport) -> float:
    return (later["cpu_s"] - earlier["cpu_s"]) / max(later["at_s"] - earlier["at_s"], 0.5)


def _more_processes(processes: int) -> str:
    cores = os.cpu_count() or 1
    if processes < cores:
        return f"Run it with --processes {min(cores, processes * 2)}."
    return "Spread the load over workers on other machines."
