"""The master's record of a run: every worker's outcomes go in, and the report's section comes out."""

import math
from collections.abc import Iterable
from itertools import chain
from statistics import median

from inferproof.load.cost import costs
from inferproof.load.messages import Reason, WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.sending.skimming import stall_resolution_ms
from inferproof.load.stats.evidence import absent_figures, judged_objectives, lighter_work, work_done
from inferproof.load.stats.prompt_cache import CacheUse, cache_objective
from inferproof.load.stats.saturation import Saturation
from inferproof.load.stats.shortfalls import shortfalls
from inferproof.load.stats.timeline import Timeline
from inferproof.load.stats.totals import Totals
from inferproof.load.stats.withholding import without_prompts
from inferproof.load.workload.description import describe
from inferproof.load.workload.plan import Plan
from inferproof.results.checks import CheckResult, merged
from inferproof.results.growth import grown_stage
from inferproof.results.load import CallKind, FailureClass, LoadResult, Moment, StageLoad
from inferproof.target.profile import Prices
from inferproof.wire.failure import Cause
from inferproof.wire.timing import stage_order

_NEARLY_AS_ASKED = 0.9
_MOST_LINES = 5
_MID_STREAM = (Cause.UPSTREAM, Cause.CUT_SHORT, Cause.BROKEN_CONNECTION, Cause.SERVER_ERROR)
_REASONS: tuple[Reason, ...] = ("stop", "budget", "requests", "duration")


class RunRecord:
    def __init__(self, plan: Plan, prices: Prices | None) -> None:
        self._plan, self._prices = plan, prices
        scenario = plan.scenario
        self._until_s = math.inf if scenario.capacity else scenario.duration_s or math.inf
        self.totals = Totals(scenario.objectives, scenario.warmup_s, self._until_s)
        mix = scenario.calls if len(scenario.calls) > 1 else []
        self._kinds = [Totals(scenario.objectives, scenario.warmup_s, self._until_s) for _ in mix]
        self.timeline = Timeline(0.5 if self._until_s <= 10 else 1.0)
        self.reports: dict[str, WorkerReport] = {}  # each worker's latest
        self._saturation = Saturation()
        self._failures: dict[tuple[str, str, int | None], FailureClass] = {}
        self._checks: dict[str, list[CheckResult]] = {}
        self._last_end_s = 0.0
        self._cache = CacheUse(plan)
        self._scaled_lines: set[int] = set()  # the first few
        self.engine_cache_share: float | None = None
        for outcome in plan.setup:
            self.totals.count(outcome)
            self._count_failure(outcome)

    def add(self, worker: str, report: WorkerReport, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.totals.add(outcome)
            self.timeline.add(outcome)
            self._cache.add(outcome)
            if outcome.scaled_line and len(self._scaled_lines) <= _MOST_LINES:
                self._scaled_lines.add(outcome.scaled_line)
            self._count_failure(outcome)
            self._last_end_s = max(self._last_end_s, outcome.ended_s)
            if self._kinds:
                self._kinds[outcome.kind].add(outcome)
        if "checks" in report:
            self._checks[worker] = [CheckResult.model_validate(result) for result in report["checks"]]
        self.reports[worker] = report
        self._saturation.add(worker, report)
        self.timeline.sample(report["at_s"], {"in_flight": self.in_flight})

    @property
    def in_flight(self) -> int:
        return sum(report["in_flight"] for report in self.reports.values())

    @property
    def now_s(self) -> float:
        return max((report["at_s"] for report in self.reports.values()), default=0.0)

    def _count_failure(self, outcome: Outcome) -> None:
        if outcome.cause is not None:
            key = outcome.cause, outcome.stage or "unknown", outcome.status
            if key not in self._failures:
                self._failures[key] = FailureClass(
                    cause=Cause(key[0]),
                    stage=key[1],
                    status=outcome.status,
                    count=0,
                    first_s=round(max(outcome.ended_s, 0), 3),
                    example=outcome.example,
                )
            self._failures[key].count += 1

    def result(self, *, final: bool = True) -> LoadResult:
        plan, scenario, counts = self._plan, self._plan.scenario, self.totals.counts
        reasons = {report["reason"] for report in self.reports.values()}
        reason: Reason = next((reason for reason in _REASONS if reason in reasons), "stop")
        closed_s = max((report["closed_s"] or self.now_s for report in self.reports.values()), default=0.0)
        duration_s = max(self._last_end_s, closed_s)
        window_s = min(duration_s, self._until_s)
        sent, sending_s = counts["sent"], closed_s
        if reason == "requests":  # it closed as the last call left
            sent, sending_s = (sent, duration_s) if scenario.users else (sent - 1, closed_s)
        timeline = self.timeline.moments(duration_s)
        calm, busy = _calm_and_busy([moment for moment in timeline if moment.at_s <= closed_s])
        generator = self._saturation.verdict(self.totals.latencies, counts["sent"])
        objectives, gaps = ([], []) if scenario.capacity else judged_objectives(plan, self.totals, window_s, generator)
        unmeasured = absent_figures(plan, self.totals) | lighter_work(plan, self.totals)
        work, cache = work_done(plan, self.totals), self._cache.result(self._prices, self.engine_cache_share)
        if least := scenario.objectives.cache_hit_share:
            objective, gap = cache_objective(least, cache)
            objectives, gaps = [*objectives, objective], [*gaps, gap] if gap else gaps
        result = LoadResult(
            **self.totals.figures(window_s, with_histograms=final),
            scenario=scenario.name or "",
            workload=describe(plan, work),
            asked=describe(plan),
            settings=scenario.model_dump(mode="json", exclude_defaults=True, exclude={"prompts"}),
            users=scenario.users and max([scenario.users, *plan.earlier_users]),
            asked_rate=plan.asked_rate,
            sent_rate=round(max(sent, 0) / max(sending_s, 1e-6), 3),
            duration_s=round(duration_s, 3),
            warmup_s=0 if self.totals.only_warm_up else scenario.warmup_s,
            ended_by="search" if scenario.capacity and reason == "duration" else reason,
            setup_requests=len(plan.setup),
            unfinished=counts["unfinished"],
            empty=counts["empty"],
            cancelled=counts["cancelled"],
            work=work,
            cache=cache,
            unmeasured={name: gap.cause for name, gap in unmeasured.items()},
            estimated=counts["estimated"],
            tokens_per_chunk=round(counts["chunked_tokens"] / counts["chunks"], 2) if counts["chunks"] else None,
            judged=counts["judged"],
            failures=sorted(self._failures.values(), key=lambda failure: -failure.count),
            objectives=objectives,
            checks=sorted(merged(chain(*self._checks.values())), key=lambda result: result.id),
            cost=costs(self._prices, counts, duration_s),
            generator=generator,
            kinds=[
                CallKind(name=name, **totals.figures(window_s))
                for name, totals in zip(plan.kind_names, self._kinds, strict=False)
            ],
            stages=[
                StageLoad(name=name, ms=ms, calm_ms=_median_of(calm, name), busy_ms=_median_of(busy, name))
                for name, values in sorted(self.totals.stages.items(), key=lambda entry: stage_order(entry[0]))
                if (ms := values.percentiles())
            ],
            growth=grown_stage(calm, busy),
            timeline=timeline,
        )
        users = sum(report["users"] for report in self.reports.values())
        result.gaps = [*shortfalls(plan, self.totals, result, closed_s, users), *gaps] if final else []
        result.notes = [*plan.notes, *self._notes(result)]
        return without_prompts(result) if scenario.prompts and not scenario.prompts_in_report else result

    def _notes(self, load: LoadResult) -> Iterable[str]:
        plan, counts = self._plan, self.totals.counts
        if load.ended_by == "budget" and not load.gaps:
            yield f"The budget ended the load after {load.duration_s:,.1f} s."
        if load.unfinished:
            yield f"{load.unfinished:,} calls were still in flight when the load was stopped, and were abandoned."
        if load.cancelled:
            yield f"{load.cancelled:,} calls were cancelled in mid-stream, as the scenario asks."
        if counts["scaled"]:
            yield self._scaling_note()
        if resent := sum(report["resent"] for report in self.reports.values()):
            yield (
                f"The target closed {resent:,} kept-alive connections, unannounced, without reading the request. "
                "Those were sent again on a new connection, and are not failures."
            )
        broken = sum(one.count for one in load.failures if one.cause in _MID_STREAM and one.status == 200)
        if any(calibration.ignore_eos for calibration in plan.calibrations) and broken > max(counts["sent"] / 2, 1):
            yield (
                "Most streams failed, and each had ignore_eos, which some servers fail on once the model has ended. "
                "To leave it out, set exact_length = false under [[calls]] in a scenario."
            )
        if load.generator.unsent:
            yield f"{load.generator.unsent:,} calls could not be sent."
        if (work := load.work) and work.output_tokens < _NEARLY_AS_ASKED * (work.asked_output_tokens or 0):
            yield f"Replies had {work.output_tokens:,.4g} tokens on average, of {work.asked_output_tokens:,.0f} asked."
        if counts["estimated"]:
            yield f"{counts['estimated']:,} replies had no usage, so their tokens were estimated from their text."
        if skimmed := sum(report.get("skimmed", 0) for report in self.reports.values()):
            least_ms = stall_resolution_ms(plan.scenario.objectives.stall_ms)
            yield f"{skimmed:,} streams were read at intervals, so a stall of under {least_ms:g} ms is an estimate."
        if counts["buffered"] > counts["paced"]:
            yield "Most streams arrived all at once, as through a buffering proxy, so they show no time between tokens."
        file = plan.file
        if file and file.own_text and file.checked_whole and counts["sent"] > file.calls and not plan.scenario.canary:
            yield f"The {file.calls:,} prompts were sent more than once, so a prefix cache may have answered."

    def _scaling_note(self) -> str:
        counts, lines = self.totals.counts, [str(line) for line in sorted(self._scaled_lines)]
        shown = ", ".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES))
        where = f" ({'lines' if len(lines) > 1 else 'line'} {shown} of the file)" if lines else ""
        calls = f"{counts['scaled']:,} of {counts['sent']:,} calls"
        return f"{calls} did not fit the window of {self._plan.smallest_window:,} tokens, and were scaled down{where}."


def _calm_and_busy(timeline: list[Moment]) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """The stage times in the intervals with the fewest and the most calls in flight, if the two really differ."""
    ranked = sorted((moment for moment in timeline if moment.stage_ms), key=lambda moment: moment.in_flight)
    size = max(len(ranked) // 5, 1)
    calm, busy = ranked[:size], ranked[-size:]
    if not ranked or busy[0].in_flight < max(1.5 * calm[-1].in_flight, 2):
        return [], []
    return [moment.stage_ms for moment in calm], [moment.stage_ms for moment in busy]


def _median_of(intervals: list[dict[str, float]], stage: str) -> float | None:
    values = [stage_ms[stage] for stage_ms in intervals if stage in stage_ms]
    return round(median(values), 3) if values else None
