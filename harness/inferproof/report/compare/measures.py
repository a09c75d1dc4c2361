"""The figures of a report that can be compared, each with its noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inferproof.report.compare.noise import UNKNOWN, Interval, percentile_interval, rate_interval, share_interval
from inferproof.report.wording import measure, percent
from inferproof.results.load import Capacity, LoadResult
from inferproof.results.report import Report
from inferproof.results.stages import Latency, StageTime

_LEAST_MS, _LEAST_OUTPUT_TOKEN_MS, _LEAST_PROMPT_TOKEN_MS = 5.0, 0.5, 0.02
_LIKE_WORK, _UNLIKE_WORK = 1.25, 2.0  # ratios of the tokens in a reply
_NOT_THE_CALLS = {
    *("name", "description", "duration_s", "requests", "warmup_s", "ramp_s", "users", "rate", "objectives"),
    "prompts_in_report",
}


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    unit: str
    interval: Interval
    least: float = 0.0  # a smaller change is noise whatever the intervals say
    conditions: object = None  # figures taken under different ones are not judged
    pressure: float = 0.0  # a figure taken under more of it has an excuse for being worse
    work: float = 0.0  # output tokens a call, of which more is an excuse too
    more_is_better: bool = False
    tail: bool = False

    def __str__(self) -> str:
        return (
            percent(self.value) if self.unit == "%" else measure(self.value, self.unit, 2 if self.least >= 0.5 else 9)
        )

    def comparable(self, other: "Measure") -> bool:
        no_harder = self.pressure <= other.pressure and self.work <= other.work * _LIKE_WORK
        return self.conditions == other.conditions and no_harder

    def worse_than(self, other: "Measure", threshold: float) -> bool:
        """The intervals must be apart, and the change both `least` and `threshold` of the smaller figure."""
        low, high = (self, other) if self.more_is_better else (other, self)
        enough = max(self.least, abs(low.value) * threshold * (2 if self.tail else 1))
        return self.comparable(other) and high.interval[0] > low.interval[1] and high.value - low.value > enough


@dataclass(eq=False)
class _Size:
    """Of a timed call. Prompts are drawn anew in each run, so like sizes agree only roughly."""

    prompt: int
    output: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Size) and all(
            math.isclose(ours, theirs, rel_tol=0.1)
            for ours, theirs in ((self.prompt, other.prompt), (self.output, other.output))
        )


def load_measures(report: Report) -> Iterator[Measure]:
    if not (load := report.load):
        return
    calls = _calls(load)
    conditions, pressure = (calls, load.users is None), _pressure(load)
    if load.capacity:  # the search overloads the target on purpose, so its other figures say nothing
        yield replace(_capacity(load.capacity, (calls, load.settings.get("objectives"))), work=_reply_tokens(load))
        conditions = (calls | {"search": object()}, False)
    yield from _latencies(load, conditions, pressure)
    rate, course = load.output_tokens_per_s, [moment.output_tokens_per_s for moment in load.timeline]
    interval = UNKNOWN if load.generator.saturated else rate_interval(rate, course)
    yield Measure("Output tokens a second", rate, "", interval, 0, (conditions, pressure), more_is_better=True)
    failed = load.errors / max(load.requests, 1)
    yield Measure("Failed calls", failed, "%", share_interval(load.errors, load.requests), 0.001, conditions, pressure)


def _calls(load: LoadResult) -> dict[str, object]:
    return {name: value for name, value in load.settings.items() if name not in _NOT_THE_CALLS}


def _pressure(load: LoadResult) -> float:
    return load.users or load.asked_rate or 0


def _reply_tokens(load: LoadResult) -> float:
    return load.work.output_tokens if load.work else load.output_tokens / max(load.requests - load.errors, 1)


def unlike_work(before: Report, after: Report) -> Iterator[str]:
    """Why the later figures cannot vouch for the earlier ones, each with its cure."""
    replies = []
    if (old := before.load) and (new := after.load):
        pressed_alike = (old.users is None, _pressure(old)) == (new.users is None, _pressure(new))
        if (
            _calls(old) != _calls(new)
            or bool(old.capacity) != bool(new.capacity)
            or not (old.capacity or pressed_alike)
        ):
            yield "the loads differ, so their figures cannot be compared. Run the same load for both."
        replies.append((_reply_tokens(old), _reply_tokens(new)))
        for name in ("ttft_ms", "itl_ms", "e2e_ms"):
            if getattr(old, name) and not getattr(new, name):
                reason = new.unmeasured.get(name, "no call gave it")
                yield f"the later load has no {name}: {reason}. Mend that, or take a new baseline."
    if before.latency and after.latency:
        replies.append((before.latency.call.output_tokens, after.latency.call.output_tokens))
    for then, now in replies:
        if max(then, now) > _UNLIKE_WORK * min(then, now):
            yield (
                f"replies went from {then:,.4g} tokens to {now:,.4g}, so their times cannot be compared. "
                "Use a server that honours ignore_eos, or take a new baseline."
            )


def _capacity(capacity: Capacity, conditions: object) -> Measure:
    rate = capacity.rate or 0.0
    missed = min((step.rate for step in capacity.steps if step.rate > rate and not step.met), default=math.inf)
    return Measure("Capacity, calls a second", rate, "", (rate, missed), 0, conditions, more_is_better=True)


def _latencies(load: LoadResult, conditions: object, pressure: float) -> Iterator[Measure]:
    in_flight = sum(moment.in_flight for moment in load.timeline) / max(len(load.timeline), 1)
    generator = load.generator
    lag_ms = generator.lag_ms.p99 if generator.saturated and generator.lag_ms else 0.0  # may be the generator's own
    gaps = max(load.output_tokens / max(load.requests, 1) - 1, 1)
    for name, times, least, ours in (
        ("First token", load.ttft_ms, _LEAST_MS, lag_ms),
        ("Between tokens", load.itl_ms, _LEAST_OUTPUT_TOKEN_MS, lag_ms / gaps),
        ("Whole call", load.e2e_ms, _LEAST_MS, lag_ms),
    ):
        if times is None:
            continue
        for label, share in (("p50", 0.5), ("p90", 0.9), ("p99", 0.99)):
            low, high = percentile_interval(times, share, in_flight)
            value, interval = getattr(times, label), (low - ours, high)
            work = _reply_tokens(load) if times is load.e2e_ms else 0.0
            yield Measure(f"{name} {label}", value, "ms", interval, least, conditions, pressure, work, tail=share > 0.5)


def stage_measures(report: Report) -> Iterator[Measure]:
    if report.stages and report.latency:
        yield from _stages(report.stages, report.latency)


def _stages(stages: list[StageTime], latency: Latency) -> Iterator[Measure]:
    call = latency.call
    size = _Size(call.prompt_tokens, call.output_tokens)
    for name, time in (("Whole call", call.total), ("First token", call.first_token)):
        if time:
            yield Measure(name, time.ms, "ms", (time.low_ms, time.high_ms), _LEAST_MS, size)
    for stage in stages:
        conditions = size if stage.per_token_ms is not None else None
        yield Measure(stage.name, stage.ms, "ms", (stage.low_ms, stage.high_ms), _LEAST_MS, conditions)
    for stage in stages:
        if not (stage.per_token_ms is None or stage.per_token_low_ms is None or stage.per_token_high_ms is None):
            prompt = "prefill" in stage.name
            name = "Each prompt token" if prompt else "Each output token"
            least = _LEAST_PROMPT_TOKEN_MS if prompt else _LEAST_OUTPUT_TOKEN_MS
            yield Measure(name, stage.per_token_ms, "ms", (stage.per_token_low_ms, stage.per_token_high_ms), least)
