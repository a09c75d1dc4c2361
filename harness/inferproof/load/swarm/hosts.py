"""Who started Locust decides where a run's plan comes from and where its result goes."""

import argparse
import json
import logging
import os
from pathlib import Path
from typing import Protocol

import gevent

from inferproof.job import Job
from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof.load.handover import PROFILE_VARIABLE, Handover, RunSummary
from inferproof.load.messages import WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.swarm.director import Director
from inferproof.load.workload.choosing import amend_profile, choose_scenario, states_an_end
from inferproof.load.workload.description import announce
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.planning import make_plan, require_an_end
from inferproof.report.folders import prepare_folder
from inferproof.results.report import Problem, Report
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_base.errors import ConfigError
from inferproof_base.files import write_text
from inferproof_base.printable import printable
from inferproof_base.progress import Progress

_FIRST_CHECKPOINT_S = 2.0  # they grow rarer, since each holds up the sending for a moment


def find_target(name: str) -> Target:
    """What Locust's Host names: the target that inferproof was given, or any URL, profile or file."""
    if profile := os.environ.get(PROFILE_VARIABLE):
        given = Target(Profile.model_validate_json(profile))
        if name in ("", given.base_url):
            return given
    if not name:
        raise ConfigError("No target is named.", fix="Give --host: a URL, a profile or its file.")
    return Target.load(name)


class Host(Protocol):
    def prepare(self, options: argparse.Namespace) -> tuple[Plan, Target]: ...

    def follow(self, director: Director) -> None:
        """Runs beside the load."""

    def conclude(self, summary: RunSummary, *, interrupted: bool) -> int:
        """Gives the exit status."""


class HeadlessHost:
    """A headless run for `inferproof load` or `run`, which made the plan and writes the report."""

    def __init__(self, handover: Handover) -> None:
        self._handover = handover

    def prepare(self, options: argparse.Namespace) -> tuple[Plan, Target]:
        return Plan.model_validate_json(self._handover.plan.read_bytes()), find_target("")

    def follow(self, director: Director) -> None:
        handover, stop, checkpoint_s = self._handover, "", _FIRST_CHECKPOINT_S
        director.tells_locust = False
        if handover.outcomes.exists():
            director.listeners.append(self._pass_on)
        while True:
            write_text(handover.status, director.status())
            if director.record.now_s > checkpoint_s:
                checkpoint_s = director.record.now_s * 1.1 + _FIRST_CHECKPOINT_S
                write_text(handover.checkpoint, director.result(final=False).model_dump_json())
            for _ in range(5):
                if handover.stop.exists() and stop != (stop := handover.stop.read_text()):
                    director.stop(float(stop))
                gevent.sleep(0.1)

    def _pass_on(self, outcomes: list[Outcome], report: WorkerReport) -> None:
        with self._handover.outcomes.open("a") as file:
            for one in outcomes:
                times = {"started_s": one.started_s + report["origin_s"], "ended_s": one.ended_s + report["origin_s"]}
                file.write(json.dumps(one._replace(**times)) + "\n")  # type: ignore[arg-type]

    def conclude(self, summary: RunSummary, *, interrupted: bool) -> int:
        write_text(self._handover.summary, summary.model_dump_json())
        return 0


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
        from inferproof.report.output import publish  # workers and headless runs do without the renderers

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
