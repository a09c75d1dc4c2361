"""Runs the checks that the chosen rules need, each once."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from functools import cache

from hypothesis.configuration import set_hypothesis_home_dir

from inferproof.checks.check import Check, Inconclusive, Unsupported
from inferproof.checks.minimise import minimise
from inferproof.checks.probe import Probe
from inferproof.job import Job
from inferproof.results.checks import CheckResult, RouteResult
from inferproof.results.gaps import Gap
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import AnyRule
from inferproof.target.tokenizer import load_tokenizer
from inferproof.vocabulary import Area, Verdict
from inferproof.wire.budget import BudgetSpent
from inferproof_base.discovery import defined_below
from inferproof_base.errors import InferproofError
from inferproof_base.files import cache_dir


@cache
def all_checks() -> tuple[Check, ...]:
    return tuple(sorted(defined_below(Check, "inferproof.checks"), key=lambda check: check.phase))


def checks_for(rules: Sequence[AnyRule]) -> list[Check]:
    return [check for check in all_checks() if any(rule in check.settles for rule in rules)]


class CheckRunner:
    def __init__(self, job: Job, rules: Sequence[AnyRule], *, thorough: bool = False) -> None:
        self.job, self.rules = job, list(rules)
        set_hypothesis_home_dir(cache_dir() / "hypothesis")  # or it leaves a folder wherever the command is run
        if job.target.profile.tokenizer and any(rule.area is Area.USAGE for rule in rules):
            load_tokenizer(job.target.profile.tokenizer)  # a bad name should cost no calls
        self.probe = Probe(job, thorough=thorough)
        self.probe.tally.unreported = set(all_rules()) - {rule.id for rule in rules}
        self._plan = checks_for(rules)
        self._waiting = list(self._plan)
        self._starved: dict[AnyRule, str] = {}  # the rules of checks that the budget ended, with its message

    def settle(self, rule: AnyRule) -> CheckResult:
        """The rule's final result. Any check's exchange can break a universal rule, so those wait for them all."""
        while any(rule.universal or rule in check.settles for check in self._waiting):
            self._run(self._waiting[0])
            del self._waiting[0]
        self.probe.sender.activity = f"Reducing the finding for {rule.id}"
        with contextlib.suppress(BudgetSpent, Inconclusive):
            minimise(self.probe, rule)
        return self._result(rule)

    def _result(self, rule: AnyRule) -> CheckResult:
        """Part of a check proves neither that a rule holds nor that its feature is missing."""
        result = self.probe.tally.result(rule)
        if rule in self._starved:
            verdicts: list[CheckResult | RouteResult] = [result, *result.routes.values()]
            for one in verdicts:
                if one.verdict in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE):
                    one.verdict, one.reason = Verdict.INCONCLUSIVE, self._starved[rule]
        if not result.breaches and any(rule in check.settles for check in self._waiting):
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
        for check in self._waiting:
            self.probe.inconclusive("The run ended before this was tested.", *check.settles)
        self.job.report.checks = [self._result(rule) for rule in self.rules]
        self.job.report.narrowed = sorted({rule.area for rule in all_rules().values() if rule not in self.rules})
        self.job.report.traits |= self.probe.traits.measured()
        if starved := [self._starved[rule] for rule in self.rules if rule in self._starved]:
            gap = Gap(cause=f"The budget ran out before {len(starved):,} of the rules were settled.", cure=starved[0])
            self.job.report.gaps += [] if gap in self.job.report.gaps else [gap]

    def _run(self, check: Check) -> None:
        probe = self.probe
        probe.rng = random.Random(f"{self.job.seed} {check.name}")  # the same draws whichever other checks run
        probe.sender.activity = f"Check {self._plan.index(check) + 1} of {len(self._plan)}: {check.name}"
        try:
            check.body(probe)
        except Unsupported as refusal:
            probe.unsupported(str(refusal), *check.settles)
        except BudgetSpent as spent:
            self._starved |= dict.fromkeys(check.settles, str(spent))
        except Inconclusive as obstacle:
            probe.inconclusive(str(obstacle), *check.settles)
        except InferproofError:
            raise
        except Exception as error:
            for rule in check.settles:
                probe.tally.excuse(rule, Verdict.ERROR, f"A bug in inferproof: '{check.name}' raised {error!r}.")
