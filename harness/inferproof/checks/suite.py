"""The rules as pytest tests, one test for each."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import pytest

from inferproof import ConformanceWarning
from inferproof.checks.attribution import attribute
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.checks import CheckResult
from inferproof.results.completeness import shortfalls
from inferproof.results.gate import INCOMPLETE, client_objection, objection
from inferproof.rules.catalogue import Selection
from inferproof.rules.rule import AnyRule
from inferproof.vocabulary import Verdict
from inferproof_base.errors import InferproofError
from inferproof_base.printable import printable


def explain(result: CheckResult) -> str:
    lines = [f"{result.id} ({result.level}): {result.statement}"]
    for one in [breach for breach in result.breaches if not breach.known_failure] or result.breaches:
        lines += [f"Breach: {one.id}", f"Expected: {one.expected}", f"Got: {one.got}", *one.curl]
    lines += [f"Source: {result.source}"] if result.breaches else []
    return "\n".join([*lines, *filter(None, [result.reason])])


class Suite:
    """A pytest plugin that adds the tests. The checks run once, when the first test needs their evidence."""

    def __init__(self, job: Job, rules: Selection, *, fail_on: str = "fail") -> None:
        self._job, self._rules, self._fail_on = job, rules, fail_on
        self._runner: CheckRunner | None = None
        self._cleanup = contextlib.ExitStack()
        self._unsettled: set[AnyRule] = set()
        self._failures = 0  # of any test, but for those that only say what could not be measured
        self.stopped_by: BaseException | None = None

    @pytest.hookimpl(tryfirst=True)  # before -k and -m choose among the tests
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        rules = _Rules.from_parent(session, name="inferproof", nodeid="inferproof")
        rules.tests = [RuleTest.from_parent(rules, name=rule.id, rule=rule, suite=self) for rule in self._rules]
        items.extend(session.genitems(rules))

    def run(self, test: "RuleTest") -> None:
        try:
            result = self._settle(test)
        except (InferproofError, KeyboardInterrupt) as error:
            self.stopped_by = error
            if isinstance(error, KeyboardInterrupt):
                raise
            pytest.exit(self._shown(str(error)), returncode=error.exit_status)
        self._add_gaps(test)
        text = self._shown(explain(result))
        against = objection(result, self._fail_on, self._job.report.required)
        if against or result.verdict is Verdict.ERROR:
            self._failures -= result.verdict is Verdict.ERROR
            pytest.fail(f"{text}\n{against}" if against and not result.finding else text, pytrace=False)
        if any(breach.known_failure for breach in result.breaches):
            entries = self._job.target.profile.known_failures
            pytest.xfail(self._shown(" ".join(entry.reason for entry in entries if entry.id == result.id)))
        if result.verdict is Verdict.WARN:
            warnings.warn(text, ConformanceWarning, stacklevel=1)
        elif result.verdict is not Verdict.PASS:
            pytest.skip(self._shown(f"{result.verdict}: {result.reason}"))

    def _settle(self, test: "RuleTest") -> CheckResult:
        if self._runner is None:
            chosen = {item.rule: self._rules[item.rule] for item in test.session.items if isinstance(item, RuleTest)}
            self._runner = CheckRunner(self._job, chosen)
            self._cleanup.enter_context(self._runner.reporting())
            self._unsettled = set(chosen)
        return self._runner.settle(test.rule)

    def _add_gaps(self, test: "RuleTest") -> None:
        """After the last rule, a gap or a broken client adds a test, so that pytest's own reports are red too."""
        if self._runner is None or test.rule not in self._unsettled:
            return
        self._unsettled.remove(test.rule)
        if not self._unsettled:
            self._runner.report()
            report, parent = self._job.report, test.parent or test.session
            gaps = " ".join(map(str, shortfalls(report))).replace("--budget", "--inferproof-budget")
            clients = "\n".join(f"{text} {one.reason}" for one in report.clients if (text := client_objection(one)))
            for kind, name, message in ((_Unmet, "clients", clients), (_Incomplete, "complete", gaps)):
                if message:
                    test.session.items.append(kind.from_parent(parent, name=name, message=self._shown(message)))
                    test.session.testscollected += 1

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failures += report.failed and report.nodeid != "inferproof::complete"

    def _shown(self, text: str) -> str:
        return printable(self._job.target.redactor.text(text))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._cleanup.close()
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and self._runner and not self._failures:
            session.exitstatus = INCOMPLETE


class _Rules(pytest.Collector):
    tests: Sequence["RuleTest"] = ()

    def collect(self) -> Iterator["RuleTest"]:
        yield from self.tests


class RuleTest(pytest.Item):
    def __init__(self, *, rule: AnyRule, suite: Suite, **node: Any) -> None:
        super().__init__(**node)
        self.rule, self._suite = rule, suite
        for name in dict.fromkeys(["inferproof", rule.area.value, rule.area.replace("-", "_")]):
            self.config.addinivalue_line("markers", f"{name}: added by inferproof")
            self.add_marker(name)

    def runtest(self) -> None:
        self._suite.run(self)

    def reportinfo(self) -> tuple[str, int, str]:
        return "inferproof", 0, self.name


class _Unmet(pytest.Item):
    def __init__(self, *, message: str, **node: Any) -> None:
        super().__init__(**node)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(self._message, pytrace=False)

    def reportinfo(self) -> tuple[str, int, str]:
        return "inferproof", 0, self.name


class _Incomplete(_Unmet):
    def setup(self) -> None:
        pytest.fail(f"Incomplete: {self._message}", pytrace=False)  # in the set-up, it is an error and no failure


class _NoFiles:
    def pytest_ignore_collect(self) -> bool:
        return True


def run_checks(job: Job, rules: Selection, *, upstream: Job | None = None) -> None:
    """Run the suite in this process, apart from any pytest configuration of the user's. It fills the job's report."""
    suite, here = Suite(job, rules), os.path.dirname(__file__)
    off = ("terminal", "cacheprovider", "logging", "faulthandler", "unraisableexception")
    arguments = ["-c", os.devnull, "--rootdir", here, "--noconftest", "--capture=no", "--assert=plain", here]
    environment = {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with mock.patch.dict(os.environ, environment):
        status = pytest.main([*arguments, *(f"-pno:{name}" for name in off)], [suite, _NoFiles()])
    if suite.stopped_by:
        raise suite.stopped_by
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if job.report.checks is None:
        raise InferproofError(f"A bug in inferproof: pytest ended with status {status} before any check ran.")
    if upstream:
        job.progress.note(f"Checking the engine at {upstream.target.base_url}")
        attribute(job, upstream, rules)
