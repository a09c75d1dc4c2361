"""The highest arrival rate, or the most users, that meets the objectives: double until a miss, then halve the gap."""

import itertools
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
    """`level` is its requests per second, or its users."""

    def __init__(self, plan: Plan, settings: CapacitySearch, level: float, began_s: float) -> None:
        self._plan, self._settings, self._level, self._began_s = plan, settings, level, began_s
        self.users = round(level) if settings.of == "users" else None
        self._settled_s = _SETTLING_SHARE * settings.step_s
        self._totals = Totals(plan.scenario.objectives, self._settled_s if self.users else 0, settings.step_s)
        self._backlog = Backlog()
        self.saturation = Saturation()

    def add(self, outcome: Outcome) -> None:
        at_s = outcome.started_s - self._began_s
        self._totals.add(outcome._replace(started_s=at_s, ended_s=outcome.ended_s - self._began_s))
        if outcome.ok and at_s > self._settled_s:
            self._backlog.add(at_s, outcome.ttft_s or outcome.ended_s - outcome.started_s)

    def result(self) -> tuple[CapacityStep, list[Gap]]:
        """A step with a gap is neither met nor missed."""
        totals, length_s = self._totals, self._settings.step_s
        generator = self.saturation.verdict(totals.latencies, totals.counts["sent"])
        objectives, gaps = judged_objectives(self._plan, totals, length_s, generator)
        # Throughput is what the search finds, not a condition for each step.
        missed = [str(objective) for objective in objectives if objective.missed and objective.bound == "at most"]
        # Users who never pause are all in the queue from the start, so it cannot grow.
        if (not self.users or self._plan.scenario.think_s) and (growth := self._backlog.growth):
            missed.append(f"a queue builds: waits grow by {growth * 1000:,.0f} ms each second")
        if generator.limiting:
            cause = f"At {self._settings.named(self._level)} the load generator, not the target, was the limit."
            missed, gaps = [], [Gap(cause=cause, cure=generator.advice or "")]
        elif missed:
            gaps = []
        elif not gaps and (light := lighter_work(self._plan, totals).get("requests_per_s")):
            gaps = [Gap(cause=f"The capacity could not be measured: {light.cause}.", cure=light.cure)]
        figures = totals.figures(length_s)
        step = CapacityStep(
            rate=figures["requests_per_s"] if self.users else self._level,
            users=self.users,
            met=not (missed or gaps),
            missed=missed,
            stage_ms={name: values.at([50])[0] for name, values in totals.stages.items()},
            **figures,
        )
        return step, gaps


class Search:
    """A search ends at the first step that cannot be judged. A sweep goes on until most calls fail."""

    def __init__(self, plan: Plan, settings: CapacitySearch) -> None:
        self.settings, self._think_s = settings, plan.scenario.think_s
        rate = min(2 / plan.call_s, 50)  # about two calls at a time on the idle target
        if settings.of == "users":
            self._most: float = settings.max_users
            first = settings.first_users or _one_digit(rate * (plan.call_s + self._think_s))
        else:
            self._most, first = settings.max_rate, plan.scenario.rate or _one_digit(rate)
        self._first = min(first, self._most)
        self.steps: list[CapacityStep] = []
        self.gaps: list[Gap] = []

    def record(self, step: Step) -> None:
        result, gaps = step.result()
        self.steps.append(result)
        self.gaps = self.gaps or gaps

    def _bounds(self) -> tuple[CapacityStep | None, CapacityStep | None]:
        """The lowest step that missed the objectives, after the highest below it that met them."""
        steps = sorted(self.steps, key=lambda step: step.level)
        below = list(itertools.takewhile(lambda step: not step.missed, steps))
        return next((step for step in reversed(below) if step.met), None), next(iter(steps[len(below) :]), None)

    def next_level(self) -> float | None:
        settings, (met, missed) = self.settings, self._bounds()
        if settings.sweep:
            failing = self.steps and self.steps[-1].errors > self.steps[-1].requests / 2
            return None if failing else next(iter(sorted(settings.sweep)[len(self.steps) :]), None)
        if self.gaps or len(self.steps) >= settings.max_steps:
            return None
        if missed is None:
            level = min(met.level * 2, self._most) if met else self._first
        elif met is None:  # at one call a step there is nothing left to take away
            level = missed.level / 4 if missed.requests > 1 else missed.level
        elif missed.level > met.level * (1 + settings.precision):
            level = (met.level + missed.level) / 2
        else:
            return None
        level = self._rounded(level)
        return None if any(step.level == level for step in self.steps) else level

    def _rounded(self, level: float) -> float:
        return max(round(level), 1) if self.settings.of == "users" else float(f"{level:.4g}")

    def result(self) -> Capacity:
        (met, missed), named = self._bounds(), self.settings.named
        why = f" At {named(missed.level)}, {missed.missed[0]}." if missed else " No step missed the objectives."
        users = met.users if met else None
        thinking = f" who pause for {self._think_s:g} s" if self._think_s else ""
        if met is None:
            summary = f"No step met the objectives.{why}" if missed else "No step could be judged."
        else:
            if users:
                taken = f"{named(users)}{thinking}, which is {met.rate:,.3g} calls a second"
            else:  # Little's law
                users = math.floor(met.rate * ((met.e2e_ms.mean / 1000 if met.e2e_ms else 0) + self._think_s))
                taken = named(met.rate) + (f", as from about {users:,} users{thinking}" if thinking else "")
            summary = f"The target takes {'' if missed else 'at least '}{taken}.{why}"
        return Capacity(
            rate=met.rate if met else None,
            users=users if thinking or self.settings.of == "users" else None,
            bounded=missed is not None,
            summary=summary,
            steps=sorted(self.steps, key=lambda step: step.level),
        )


def _one_digit(number: float) -> float:
    return float(f"{number:.1g}")
