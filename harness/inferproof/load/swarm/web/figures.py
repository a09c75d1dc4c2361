"""A run's figures for the page and its downloads. All come from the result that the report holds."""

import csv
import io
from collections import deque
from typing import Any, NamedTuple

from inferproof.load.messages import WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.swarm.director import Director
from inferproof.results.load import Figures, LoadResult

_RECENT_S = 5.0
_SPREAD = ("p50", "p90", "p95", "p99", "mean", "min", "max")
_LATENCIES = ("e2e_ms", "ttft_ms", "itl_ms", "stall_ms")
_COUNTS = ("input_tokens", "cached_tokens", "output_tokens", "output_tokens_per_s")
_TOTAL = "Aggregated"  # Locust's name for the last row


class Rates(NamedTuple):
    window_s: float
    requests_per_s: float
    errors_per_s: float
    output_tokens_per_s: float


class RecentCalls:
    """The calls that ended in the last few seconds, or within one call's length if that is longer."""

    def __init__(self, director: Director) -> None:
        self.director = director
        self._outcomes: deque[Outcome] = deque()
        self._window_s, self._since_s = _RECENT_S, director.record.now_s
        director.listeners.append(self._add)

    def _add(self, outcomes: list[Outcome], report: WorkerReport) -> None:
        self._outcomes += outcomes
        if lengths_s := [one.ended_s - one.started_s for one in outcomes if one.ok]:
            self._window_s = max(_RECENT_S, *lengths_s)
        while self._outcomes and self._outcomes[0].ended_s < report["at_s"] - self._window_s:
            self._since_s = max(self._since_s, self._outcomes.popleft().ended_s)

    def rates(self, kind: int | None = None) -> Rates:
        window_s = max(min(self._window_s, self.director.record.now_s - self._since_s), 1.0)
        calls = [one for one in self._outcomes if kind in (None, one.kind)]
        sums = (
            sum(one.ok for one in calls),
            sum(one.cause is not None for one in calls),
            sum(one.output_tokens for one in calls),
        )
        return Rates(window_s, *(total / window_s for total in sums))


def _parts(load: LoadResult, names: list[str]) -> list[tuple[str, int, Figures]]:
    """Each kind of call and the total, with its number of calls."""
    kinds: list[tuple[str, int, Figures]] = [(kind.name, kind.requests, kind) for kind in load.kinds]
    return [*(kinds or [(names[0], load.calls, load)]), (_TOTAL, load.calls, load)]


def locust_rows(load: LoadResult, names: list[str], recent: RecentCalls | None) -> list[dict[str, Any]]:
    """For Locust's table. Its rates are those of the last seconds while the load runs, and then of the whole run."""
    rows = []
    for kind, (name, calls, part) in enumerate(_parts(load, names)):
        whole = Rates(0, part.requests_per_s, part.errors / max(load.duration_s, 1e-3), 0)
        now = recent.rates(None if name == _TOTAL else kind) if recent else whole
        times = {key: round(getattr(part.e2e_ms, key, 0)) for key in _SPREAD}
        rows.append(
            {"method": "" if name == _TOTAL else "POST", "name": name, "num_requests": calls}
            | {"num_failures": part.errors, "median_response_time": times["p50"], "avg_response_time": times["mean"]}
            | {"min_response_time": times["min"], "max_response_time": times["max"]}
            | {"response_time_percentile_0.95": times["p95"], "response_time_percentile_0.99": times["p99"]}
            | {"current_rps": now.requests_per_s, "current_fail_per_sec": now.errors_per_s}
            | {"total_rps": whole.requests_per_s, "total_fail_per_sec": whole.errors_per_s}
        )
    return rows


def figures_csv(load: LoadResult, names: list[str]) -> str:
    steps: list[tuple[str, int, Figures]] = [
        (f"step at {step.level:g} {'users' if step.users else 'a second'}", step.requests, step)
        for step in (load.capacity.steps if load.capacity else [])
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    latencies = [(name, key) for name in _LATENCIES for key in _SPREAD]
    writer.writerow(["Name", "Request Count", "Failure Count", "Requests/s", *_COUNTS, *map("_".join, latencies)])
    for name, calls, part in (*steps, *_parts(load, names)):
        inert = name if name[:1].isalnum() else f"'{name}"  # a spreadsheet would run =...
        counts = (getattr(part, field) for field in _COUNTS)
        times = (getattr(getattr(part, field), key, "") for field, key in latencies)
        writer.writerow([inert, calls, part.errors, part.requests_per_s, *counts, *times])
    return text.getvalue()
