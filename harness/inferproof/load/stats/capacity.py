"""The search for the highest arrival rate that meets the objectives: double until a miss, then halve the gap."""

import math

from inferproof.load.outcome import Outcome
from inferproof.load.stats.evidence import judged_objectives, lighter_work
from inferproof.load.stats.saturation import Saturation
from inferproof.load.stats.totals import Totals
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.scenario import CapacitySearch
from inferproof.results.gaps import Gap
from inferproof.results.load import Capacity, CapacityStep

_SETTLING_SHARE = 0.2  # of a step, while its calls fill the empty target
_STEEPEST_SLOPE = 0.02
_LEAST_T_VALUE = 5.0


class Backlog:
    """Whether waits grow steadily through a step. An overloaded target can meet any limit for a while."""

    def __init__(self) -> None:
        self._n = self._x = self._y = self._xx = self._xy = self._yy = 0.0

    def add(self, at_s: float, wait_s: float) -> None:
        self._n, self._x, self._y = self._n + 1, self._x + at_s, self._y + wait_s
        self._xx, self._xy, self._yy = self._xx + at_s**2, self._xy + at_s * wait_s, self._yy + wait_s**2

    @property
    def growth(self) -> float | None:
        """Seconds of wait gained in each second, where that is more than noise."""
        n = self._n
        if n < 8:
            return None
        xx, xy, yy = self._xx - self._x**2 / n, self._xy - self._x * self._y / n, self._yy - self._y**2 / n
        slope = xy / xx if xx > 0 else 0.0
        if slope <= _STEEPEST_SLOPE:
            return None
        error = math.sqrt(max(yy - slope * xy, 0) / (n - 2) / xx)
        return slope if slope > _LEAST_T_VALUE * error else None


class Step:
    def __init__(self, plan: Plan, rate: float, length_s: float, began_s: float) -> None:
        self._plan, self._rate, self._length_s, self._began_s = plan, rate, length_s, began_s
        self._totals = Totals(plan.scenario.objectives, until_s=began_s + self._length_s)
        self._backlog = Backlog()
        self.saturation = Saturation()

    def add(self, outcome: Outcome) -> None:
        self._totals.add(outcome)
        at_s = outcome.started_s - self._began_s
        if outcome.ok and at_s > _SETTLING_SHARE * self._length_s:
            self._backlog.add(at_s, outcome.ttft_s or outcome.ended_s - outcome.started_s)

    def result(self) -> tuple[CapacityStep, list[Gap]]:
        """A step with a gap has no verdict."""
        totals = self._totals
        generator = self.saturation.verdict(totals.latencies, totals.counts["sent"])
        objectives, gaps = judged_objectives(self._plan, totals, self._length_s, generator)
        # Throughput is what the search finds, not a condition for each step.
        missed = [str(objective) for objective in objectives if objective.missed and objective.bound == "at most"]
        if growth := self._backlog.growth:
            missed.append(f"a queue builds: waits grow by {growth * 1000:,.0f} ms each second")
        if generator.limiting:
            cause = f"At {self._rate:g} a second the load generator, not the target, was the limit."
            missed, gaps = [], [Gap(cause=cause, cure=generator.advice or "")]
        elif missed:
            gaps = []
        elif not gaps and (light := lighter_work(self._plan, totals).get("requests_per_s")):
            gaps = [Gap(cause=f"The capacity could not be measured: {light.cause}.", cure=light.cure)]
        step = CapacityStep(
            rate=self._rate,
            met=not missed,
            missed=missed,
            stage_ms={name: values.at([50])[0] for name, values in totals.stages.items()},
            **totals.figures(self._length_s),
        )
        return step, gaps


class Search:
    """It ends at the first step that cannot be judged."""

    def __init__(self, settings: CapacitySearch, first_rate: float) -> None:
        self._settings, self._first_rate = settings, min(first_rate, settings.max_rate)
        self.steps: list[CapacityStep] = []
        self.gaps: list[Gap] = []

    def record(self, step: Step) -> None:
        result, self.gaps = step.result()
        if not self.gaps:
            self.steps.append(result)

    def _bounds(self) -> tuple[float | None, float | None]:
        """The highest rate that met the objectives, and the lowest that did not."""
        met, missed = ([step.rate for step in self.steps if step.met is wanted] for wanted in (True, False))
        return max(met, default=None), min(missed, default=None)

    def next_rate(self) -> float | None:
        settings, (met, missed) = self._settings, self._bounds()
        if self.gaps or len(self.steps) >= settings.max_steps:
            return None
        if missed is None:
            if met is None:
                return self._first_rate
            return min(met * 2, settings.max_rate) if met < settings.max_rate else None
        if met is None:  # at one call a step there is nothing left to take away
            return _rounded(missed / 4) if missed * settings.step_s > 1 else None
        return _rounded((met + missed) / 2) if missed > met * (1 + settings.precision) else None

    def result(self) -> Capacity:
        met, missed = self._bounds()
        why = next((step.missed[0] for step in self.steps if step.rate == missed), "")
        if met is None:
            summary = f"No rate met the objectives. At {missed:g} a second, {why}." if why else "No step was completed."
        elif missed is None:
            summary = f"The target takes at least {met:g} arrivals a second; no higher rate was tried."
        else:
            summary = f"The target takes {met:g} arrivals a second. At {missed:g}, {why}."
        steps = sorted(self.steps, key=lambda step: step.rate)
        return Capacity(rate=met, bounded=missed is not None, summary=summary, steps=steps)


def first_rate(call_s: float) -> float:
    """About two calls at a time on the idle target."""
    return float(f"{min(2 / call_s, 50):.1g}")


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")
