"""Runs the checks that the chosen rules need, on each route that the target offers."""

import contextlib
import random
import time
import warnings
from collections.abc import Iterator

from hypothesis.configuration import set_hypothesis_home_dir

from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.checks.areas.rate_limit.plan import shares_main_key, tokens_needed
from inferproof.checks.check import Inconclusive, Phase, Unsupported
from inferproof.checks.minimise import minimise
from inferproof.checks.offered import OfferedRoutes
from inferproof.checks.probe import Probe
from inferproof.checks.schedule import Step, run_steps, steps_for
from inferproof.job import Job
from inferproof.results.checks import CheckResult, RouteResult
from inferproof.results.client_verdicts import judge_clients
from inferproof.results.clients import LEFT_OUT
from inferproof.results.gaps import Gap
from inferproof.rules.catalogue import Selection, all_rules
from inferproof.rules.rule import AnyRule
from inferproof.target.tokenizer import load_tokenizer
from inferproof.vocabulary import Area, Verdict
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import InferproofError
from inferproof_base.files import cache_dir

_USUAL_STEP_TOKENS = 1200


class CheckRunner:
    def __init__(self, job: Job, rules: Selection) -> None:
        self.job = job
        self.rules = {rule: tuple(one for one in routes if one in job.chosen_routes) for rule, routes in rules.items()}
        set_hypothesis_home_dir(cache_dir() / "hypothesis")  # or it leaves a folder wherever the command is run
        if job.target.profile.tokenizer and any(rule.area is Area.USAGE for rule in rules):
            load_tokenizer(job.target.profile.tokenizer)  # a bad name should cost no calls
        self.probe = Probe(job)
        self.probe.tally.unreported = set(all_rules()) - {rule.id for rule in rules}
        self.probe.tally.left_out = {
            (rule, route.name) for rule, routes in self.rules.items() for route in rule.routes if route not in routes
        }
        self._offered = OfferedRoutes(self.probe)
        self._waiting = steps_for(self.rules, own_quota=not shares_main_key(job.target))
        self._starved: dict[Step, str] = {}  # those that the budget ended, with its message

    def settle(self, rule: AnyRule) -> CheckResult:
        """The rule's final result. Any check's exchange can break or explain a rule, so the first runs them all."""
        # All threads share the filters, and a library's warning must not end a check under `-W error`.
        with self.job.measuring_through(self.probe.send), warnings.catch_warnings(action="ignore"):
            self._run_all()
            self.probe.sender.activity = f"Reducing the finding for {rule.id}"
            with contextlib.suppress(BudgetSpent, Inconclusive):
                minimise(self.probe, rule)
        return self._result(rule)

    def _run_all(self) -> None:
        sender, steps, started_s = self.probe.sender, list(self._waiting), time.monotonic()
        sender.activity = "Finding the routes"
        with contextlib.suppress(BudgetSpent):  # each step meets that again
            self._offered.find(route for route in ROUTES.values() if any(route in step.routes for step in steps))
        sender.activity = f"0 of {len(steps)} checks done"
        for done, step in enumerate(run_steps(steps, self._run, sender.slots), 1):
            self._waiting.remove(step)
            sender.activity = f"{done} of {len(steps)} checks done"
            if done >= len(steps) / 10:
                left_s = (time.monotonic() - started_s) * (len(steps) - done) / done
                left = f"{left_s / 60:.0f} min" if left_s > 90 else f"{left_s:.0f} s"
                sender.activity += f", about {left} left"

    def _result(self, rule: AnyRule) -> CheckResult:
        obstacles = [self._offered.obstacles.get(route) for route in self.rules[rule]]
        if obstacles and all(obstacles):
            self.probe.tally.excuse(rule, *min(filter(None, obstacles), key=lambda one: one[0] is Verdict.UNSUPPORTED))
        result = self.probe.tally.result(rule)
        for step, reason in list(self._starved.items()):
            if rule in step.check.settles and (not step.check.each_route or step.routes[0] in self.rules[rule]):
                _starve(result, step, reason)
        if not result.breaches and any(rule in step.check.settles for step in self._waiting):
            result.known_failure = False  # so that it is not said to pass now
        return result

    def settle_all(self) -> list[CheckResult]:
        """Settle every chosen rule, and put the results in the job's report even if the run is cut short."""
        with self.reporting():
            for rule in self.rules:
                self.settle(rule)
        return self.job.report.checks or []

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.report()

    def report(self) -> None:
        """Put the results so far in the job's report."""
        report = self.job.report
        for step in self._waiting:
            self.probe.inconclusive("The run ended before this was tested.", *step.check.settles)
        report.checks = [self._result(rule) for rule in self.rules]
        report.narrowed = sorted({rule.area for rule in all_rules().values() if self.rules.get(rule) != rule.routes})
        report.traits |= self.probe.capabilities.measured()
        report.routes = {route.name: self._account_of(route) for route in ROUTES.values()}
        report.clients = judge_clients(report, self.job.target.profile.require)
        report.gaps += [gap for gap in self._gaps() if gap not in report.gaps]

    def _account_of(self, route: Route) -> str:
        if route in self._offered.obstacles:
            obstacle = self._offered.obstacles[route]
            return obstacle[1] if obstacle else "tested"
        if any(route in step.routes[:1] for step in self._waiting):
            return "The run ended before this was tested."
        return LEFT_OUT

    def _advice_on_reasoning(self) -> str:
        tokens = self.probe.capabilities.measured().get("thinking_tokens")
        advice = f" Or lower the reasoning effort in the profile's extra_body: a call leaves {tokens} tokens for it."
        return advice if tokens else ""

    def _gaps(self) -> Iterator[Gap]:
        starved = [step for step in self._starved if not step.repeats]
        if count := sum(any(rule in step.check.settles for step in starved) for rule in self.rules):
            cause = f"The budget ran out before {count:,} of the rules were settled."
            yield Gap(cause=cause, cure=self._starved[starved[0]] + self._advice_on_reasoning())
        elif paths := sorted({step.routes[0].path for step in self._starved}):
            cause = f"The budget ran out before all was tested on {' and '.join(paths)}."
            yield Gap(cause=cause, cure=f"{next(iter(self._starved.values()))} Or test fewer routes, with --route.")
        for route, obstacle in self._offered.obstacles.items():
            if obstacle and self.job.routes_stated:
                yield Gap(cause=obstacle[1], cure=f"Mend that, or leave {route.name} out of --route.")

    def _owed_after(self, step: Step) -> int:
        later = [one for one in list(self._waiting) if one.phase > step.phase]
        exhausts = any(one.check.phase is Phase.EXHAUSTING for one in later)
        limits = tokens_needed(self.probe.profile.rate_limit) if exhausts else 0
        repeats = [one for one in later if one.phase is Phase.LATER_ROUTES]
        offered = sum(all(route in self._offered for route in one.routes) for one in repeats)
        return self.job.kept_tokens + limits + offered * _USUAL_STEP_TOKENS

    def _run(self, step: Step) -> None:
        check, probe = step.check, self.probe
        try:
            route = next((route for route in step.routes if route in self._offered), None)
            if route or not step.routes:
                probe = probe.on(route or probe.route)
                probe.under_test = route if check.each_route else None
                probe.selected, probe.offered = step.routes, self._offered
                probe.rng = random.Random(f"{self.job.seed} {step.name}")  # the same draws whichever other checks run
                probe.owed_tokens = self._owed_after(step)
                check.body(probe)
        except Unsupported as refusal:
            probe.unsupported(str(refusal), *check.settles)
        except BudgetSpent as spent:
            self._starved[step] = str(spent)
        except Inconclusive as obstacle:
            probe.inconclusive(str(obstacle), *check.settles)
        except InferproofError:
            raise
        except Exception as error:
            probe.excuse(Verdict.ERROR, f"A bug in inferproof: '{step.name}' raised {error!r}.", *check.settles)


def _starve(result: CheckResult, step: Step, reason: str) -> None:
    """Part of a check proves neither that a rule holds nor that its feature is missing."""
    verdicts: list[CheckResult | RouteResult] = [*result.routes.values()]
    if step.check.each_route:
        verdicts = [result.routes.setdefault(step.routes[0].name, RouteResult(verdict=Verdict.INCONCLUSIVE))]
    if not (step.repeats and result.verdict is Verdict.PASS):
        verdicts.append(result)
    for one in verdicts:
        if one.verdict in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE):
            one.verdict, one.reason = Verdict.INCONCLUSIVE, reason
