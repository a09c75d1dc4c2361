"""The sums and distributions of a set of calls, and how they stand against the objectives."""

import math
from collections import Counter, defaultdict
from typing import Any

from inferproof.load.outcome import Outcome
from inferproof.load.stats.distribution import Distribution
from inferproof.load.workload.scenario import Objectives
from inferproof.results.load import Goodput, Objective

_MOST_STAGE_NAMES = 24


def share_before(start_s: float, length_s: float, moment_s: float) -> float:
    """How much of a stretch of time lies before a moment."""
    return float(start_s < moment_s) if length_s <= 0 else min(max((moment_s - start_s) / length_s, 0.0), 1.0)


def token_span(outcome: Outcome) -> tuple[float, float]:
    """When a call's tokens began to come, and for how long. A whole reply's count as made throughout the call."""
    if outcome.ttft_s is None:
        return outcome.started_s, outcome.ended_s - outcome.started_s
    return outcome.started_s + outcome.ttft_s, outcome.decode_s


class Totals:
    """Rates count the work between the warm-up and `until_s`, so that the last calls do not dilute them."""

    def __init__(self, objectives: Objectives, warm_until_s: float = 0.0, until_s: float = math.inf) -> None:
        self._objectives, self._limits = objectives, objectives.latencies
        self._warm_until_s, self._until_s = warm_until_s, until_s
        self.counts: Counter[str] = Counter()
        self._work: defaultdict[str, float] = defaultdict(float)
        self._warm_work: defaultdict[str, float] = defaultdict(float)  # the part of it within the warm-up
        self.unfinished_ms = Distribution()  # how long each abandoned call had waited
        self.input_lengths, self.output_lengths = Distribution(), Distribution()  # in tokens
        self._warm: defaultdict[str, Distribution] = defaultdict(Distribution)
        self._measured: defaultdict[str, Distribution] = defaultdict(Distribution)
        self.stages: defaultdict[str, Distribution] = defaultdict(Distribution)

    def count(self, outcome: Outcome) -> None:
        """Count a call that is no part of the load itself."""
        counts = self.counts
        counts["requests"] += 1
        counts["errors"] += outcome.cause is not None
        counts["rate_limited"] += outcome.status == 429 or outcome.cause == "rate-limit"
        counts["input_tokens"] += outcome.input_tokens
        counts["cached_tokens"] += outcome.cached_tokens
        counts["output_tokens"] += outcome.output_tokens

    def add(self, outcome: Outcome) -> None:
        self.count(outcome)
        counts = self.counts
        counts["sent"] += 1
        counts["failed"] += outcome.cause is not None
        counts["unfinished"] += outcome.unfinished
        counts["cancelled"] += outcome.cancelled
        counts["scaled"] += outcome.scaled_line is not None
        counts["estimated"] += outcome.estimated and not outcome.cancelled
        counts["judged"] += outcome.judged
        self._add_work("tokens", outcome.output_tokens, *token_span(outcome))
        call_span = outcome.started_s, outcome.ended_s - outcome.started_s
        if outcome.unfinished:
            self.unfinished_ms.add(call_span[1] * 1000)
        if not outcome.ok:
            return
        latencies = outcome.latencies_ms()
        counts["succeeded"] += 1
        counts["chunks"] += outcome.chunks
        counts["buffered"] += outcome.buffered
        counts["paced"] += outcome.itl_s is not None
        counts["empty"] += outcome.empty
        counts["done_input_tokens"] += outcome.input_tokens
        counts["done_output_tokens"] += outcome.output_tokens
        self.input_lengths.add(outcome.input_tokens)
        if outcome.cap:
            self.output_lengths.add(outcome.output_tokens)
        counts["capped"] += outcome.cap > 0
        counts["caps"] += outcome.cap
        counts["chunked_tokens"] += outcome.output_tokens if outcome.chunks else 0
        self._add_work("requests", 1, *call_span)
        if not outcome.empty and all(latencies.get(name, 0) <= limit for name, limit in self._limits.items()):
            counts["good"] += 1
            self._add_work("good_requests", 1, *call_span)
            self._add_work("good_tokens", outcome.output_tokens, *token_span(outcome))
        warming = outcome.started_s < self._warm_until_s and self._warm_until_s > 0
        for name, ms in latencies.items():
            (self._warm if warming else self._measured)[name].add(ms)
        for name, ms in () if warming else outcome.stage_ms.items():
            if name in self.stages or len(self.stages) < _MOST_STAGE_NAMES:
                self.stages[name].add(ms)

    def _add_work(self, name: str, amount: float, start_s: float, length_s: float) -> None:
        self._work[name] += amount * share_before(start_s, length_s, self._until_s)
        if self._warm_until_s:
            self._warm_work[name] += amount * share_before(start_s, length_s, self._warm_until_s)

    def _per_s(self, name: str, window_s: float) -> float:
        if self._measured and window_s > self._warm_until_s:
            return round((self._work[name] - self._warm_work[name]) / (window_s - self._warm_until_s), 3)
        return round(self._work[name] / max(window_s, 1e-6), 3)

    @property
    def _ended(self) -> int:
        return self.counts["sent"] - self.counts["unfinished"] - self.counts["cancelled"]

    @property
    def only_warm_up(self) -> bool:
        return bool(self._warm) and not self._measured

    @property
    def latencies(self) -> dict[str, Distribution]:
        return dict(self._measured or self._warm)

    def figures(self, window_s: float, *, with_histograms: bool = False) -> dict[str, Any]:
        """The fields of results.load.Figures."""
        counts = self.counts
        per_s = {name: self._per_s(name, window_s) for name in ("requests", "tokens", "good_requests", "good_tokens")}
        counted = ("requests", "errors", "rate_limited", "input_tokens", "cached_tokens", "output_tokens")
        goodput = Goodput(
            share=round(counts["good"] / max(self._ended, 1), 5),
            requests_per_s=per_s["good_requests"],
            output_tokens_per_s=per_s["good_tokens"],
        )
        return {
            **{name: counts[name] for name in counted},
            **{name: values.percentiles(with_histogram=with_histograms) for name, values in self.latencies.items()},
            "requests_per_s": per_s["requests"],
            "output_tokens_per_s": per_s["tokens"],
            "goodput": goodput if self._limits else None,
        }

    def objectives(self, window_s: float) -> list[Objective]:
        stated, latencies, results = self._objectives, self.latencies, []
        for name, limit in self._limits.items():
            measured = latencies[name].at([stated.percentile])[0] if name in latencies else None
            if name == "itl_ms" and measured is not None and measured <= limit and "steady_itl_ms" in latencies:
                # Tokens that come together with the first make the pace look better than it is.
                measured = max(measured, latencies["steady_itl_ms"].at([stated.percentile])[0])
            met = measured is not None and measured <= limit
            results.append(Objective(name=name, percentile=stated.percentile, limit=limit, measured=measured, met=met))
        share = self.counts["failed"] / self._ended if self._ended else None
        met = share is not None and share <= stated.error_rate
        results.append(
            Objective(name="error_rate", limit=stated.error_rate, measured=share and round(share, 6), met=met)
        )
        if least := stated.output_tokens_per_s:
            pace = self._per_s("tokens", window_s)
            results.append(
                Objective(name="output_tokens_per_s", bound="at least", limit=least, measured=pace, met=pace >= least)
            )
        return results
