"""A run inside the user's own pytest session."""

import logging
from contextlib import ExitStack
from pathlib import Path

import pytest

from inferproof.checks.suite import Suite
from inferproof.job import Job
from inferproof.known_failures import validate_known_failures
from inferproof.report.digest import Digest
from inferproof.report.folders import prepare_folder
from inferproof.report.output import write_report
from inferproof.results.report import Problem
from inferproof.rules.catalogue import areas_and_ids, routes_named, select_rules
from inferproof.target import Target
from inferproof.wire.budget import Budget
from inferproof_base.errors import ConfigError, InferproofError
from inferproof_base.printable import printable
from inferproof_base.signals import termination_as_interrupt, uninterrupted


class PytestRun:
    def __init__(self, config: pytest.Config) -> None:
        options = config.option
        self._out = Path(options.inferproof_out) if options.inferproof_out else None
        try:
            if getattr(options, "numprocesses", None):
                raise ConfigError("Each xdist worker would spend the whole budget.", fix="Run with -n 0.")
            target = Target.load(options.inferproof_target, model=options.inferproof_model)
            validate_known_failures(target.profile)
            budget = Budget(options.inferproof_budget_tokens, options.inferproof_budget_requests)
            routes = routes_named(options.inferproof_route)
            self._job = Job(target, budget=budget, seed=options.inferproof_seed, routes=routes)
            self._job.skipped = areas_and_ids(options.inferproof_skip.split(","))
            rules = select_rules(options.inferproof_only.split(","), self._job.skipped, routes)
            if self._out:
                prepare_folder(self._out)
        except InferproofError as error:
            raise pytest.UsageError(printable(f"inferproof: {error}")) from None
        self._job.report.fail_on = options.inferproof_fail_on
        self._job.draw_for_s = options.inferproof_duration
        self._job.thorough = options.inferproof_thorough or bool(options.inferproof_duration)
        self._job.concurrency = max(options.inferproof_concurrency or self._job.concurrency, 1)
        self._suite = Suite(self._job, rules, fail_on=options.inferproof_fail_on)
        config.pluginmanager.register(self._suite)
        config.add_cleanup(self._job.client.close)
        signals = ExitStack()
        signals.enter_context(termination_as_interrupt())
        config.add_cleanup(signals.close)
        self._unwritten = ""
        logging.getLogger("httpx").addFilter(self._mask)
        config.add_cleanup(lambda: logging.getLogger("httpx").removeFilter(self._mask))

    def _mask(self, record: logging.LogRecord) -> bool:
        """httpx logs each URL, and a query can hold a key."""
        record.msg, record.args = self._job.target.redactor.text(record.getMessage()), ()
        return True

    def connected_job(self) -> Job:
        """An endpoint that cannot be tested ends the session with one message."""
        try:
            _ = self._job.preflight
        except InferproofError as error:
            pytest.exit(printable(self._job.target.redactor.text(str(error))), returncode=error.exit_status)
        return self._job

    def pytest_report_header(self) -> str:
        return printable(f"inferproof: {self._job.target.base_url}, seed {self._job.seed}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        report, error = self._job.report, self._suite.stopped_by
        if isinstance(error, InferproofError):
            report.problems.append(Problem(part="check", message=str(error)))
        report.interrupted = isinstance(error, KeyboardInterrupt)
        if self._out:
            try:
                with uninterrupted():
                    write_report(self._job.finished_report(), self._out)
            except InferproofError as failure:
                self._unwritten, session.exitstatus = str(failure), session.exitstatus or failure.exit_status

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._unwritten:
            terminalreporter.line(printable(f"inferproof: {self._unwritten}"), red=True)
        if self._job.report.checks:
            digest = Digest(self._job.finished_report())
            headline = digest.headline.replace("--budget", "--inferproof-budget")
            terminalreporter.line(printable(f"inferproof: {digest.outcome}: {headline}"))
        budget = self._job.budget
        terminalreporter.line(f"inferproof spent {budget.requests:,} requests and {budget.tokens:,} tokens.")
