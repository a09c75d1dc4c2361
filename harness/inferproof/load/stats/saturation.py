"""Whether the load generator, not the target, was the limit."""

import os
from collections.abc import Mapping

from inferproof.load.messages import WorkerReport
from inferproof.load.stats.distribution import Distribution
from inferproof.results.load import Generator

_BUSY_SHARE = 0.85  # of one core
_BUSY_WINDOW_S = 2.0
_LEAST_LAG_MS = 25.0
_UNSENT_SHARE = 0.01
_LAG_SHARE = 0.1  # of the median wait for a first token


class Saturation:
    def __init__(self) -> None:
        self._lag = Distribution()
        self._first: dict[str, WorkerReport] = {}
        self._marks: dict[str, WorkerReport] = {}
        self._latest: dict[str, WorkerReport] = {}
        self._peak_share = 0.0

    def add(self, worker: str, report: WorkerReport) -> None:
        for ms in report["lags_ms"]:
            self._lag.add(ms)
        report = report | {"outcomes": [], "lags_ms": []}
        self._first.setdefault(worker, report)
        mark, self._latest[worker] = self._marks.setdefault(worker, report), report
        if report["at_s"] - mark["at_s"] >= _BUSY_WINDOW_S:
            self._peak_share, self._marks[worker] = max(self._peak_share, _cpu_share(mark, report)), report

    def verdict(self, latencies: Mapping[str, Distribution], sent: int) -> Generator:
        ends = [(self._first[worker], report) for worker, report in self._latest.items()]
        share = max((_cpu_share(first, last) for first, last in ends), default=0.0)
        unsent = sum(last["unsent"] - first["unsent"] for first, last in ends)
        wait = latencies.get("ttft_ms") or latencies.get("e2e_ms")
        lag = self._lag.percentiles()
        most_lag_ms = max(_LEAST_LAG_MS, _LAG_SHARE * wait.at([50])[0] if wait else 0)
        advice = None
        if (peak := max(share, self._peak_share)) > _BUSY_SHARE:
            advice = f"A generator process used {peak:.0%} of a core. {_more_processes(len(ends))}"
        elif lag and lag.p99 > most_lag_ms:
            advice = (
                f"The generator ran up to {lag.p99:,.0f} ms late (p99) while using {share:.0%} of a core. "
                "If other programs use this machine, the target among them, run it elsewhere; else raise --processes."
            )
        elif unsent:
            advice = "It ran out of connections: raise the open-file limit (ulimit -n), or --processes."
        return Generator(
            saturated=advice is not None,
            limiting=share > _BUSY_SHARE or unsent > _UNSENT_SHARE * sent or bool(lag and lag.p50 > most_lag_ms),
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
