"""The host of a Locust that a person drives."""

import argparse
import logging
from pathlib import Path

from inferproof.job import Job
from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof.load.handover import RunSummary
from inferproof.load.swarm.director import Director
from inferproof.load.swarm.hosts import find_target
from inferproof.load.workload.choosing import amend_profile, choose_scenario, states_an_end
from inferproof.load.workload.description import announce
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.planning import make_plan, require_an_end
from inferproof.report.folders import prepare_folder
from inferproof.results.report import Problem, Report
from inferproof.target import Target
from inferproof.wire.budget import Budget
from inferproof_base.printable import printable
from inferproof_base.progress import Progress


class _Logged(Progress):
    def note(self, text: str) -> None:
        logging.info("%s", printable(text))


class InteractiveHost:
    """Locust was started by hand, or for its web UI: each run is planned from its options, and reported to --out."""

    def __init__(self) -> None:
        self._job: Job | None = None
        self._out = Path()
        self.report: Report | None = None  # of the latest run, once it has ended

    def prepare(self, options: argparse.Namespace) -> tuple[Plan, Target]:
        self._job, self.report, self._out = None, None, Path(options.out)
        flags = {flag.name: getattr(options, flag.name) for flag in WORKLOAD_FLAGS} | {"duration": options.run_time}
        routes = [options.route] if options.route else []
        scenario = choose_scenario(flags | {"route": routes})
        users = max(options.num_users, 1)
        scenario = scenario.model_copy(update={"users": users} if scenario.users else {})
        target = amend_profile(find_target(options.host or ""), flags | {"model": options.model})
        budget = Budget(options.budget_tokens, options.budget_requests)
        prepare_folder(self._out)
        with Job(target, budget=budget, seed=options.seed, progress=_Logged(), routes=routes) as job:
            require_an_end(job, end_stated := states_an_end(flags, scenario))
            plan = make_plan(job, scenario, end_stated=end_stated, endless=True, users=users)
        if plan.file and options.master:  # a worker may be on another machine
            plan.file.carry()
        job.report.fail_on = options.fail_on
        announce(plan, job)
        self._job = job
        return plan, target

    def follow(self, director: Director) -> None:
        """Locust shows the progress itself."""

    def conclude(self, summary: RunSummary, *, interrupted: bool) -> int:
        from inferproof.report.output import publish  # slow to import, and not needed before the end

        self.report = self.report_of(summary, interrupted=interrupted)
        return publish(self.report, self._out)

    def report_of(self, summary: RunSummary, *, interrupted: bool) -> Report:
        assert self._job is not None
        self._job.report.load, self._job.report.interrupted = summary.result, interrupted
        self._job.report.problems = [Problem(part="load", message=problem) for problem in summary.problems]
        report = self._job.finished_report()
        report.spent.requests += summary.spent_requests
        report.spent.tokens += summary.spent_tokens
        return report
