"""The frame around every command that measures: progress, interruption, the report and the exit status."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inferproof.cli.engine_options import engines_for
from inferproof.cli.terminal import TerminalProgress
from inferproof.job import Job
from inferproof.known_failures import validate_known_failures
from inferproof.report.digest import Digest
from inferproof.report.folders import prepare_folder
from inferproof.report.output import publish
from inferproof.results.report import Problem
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_base.errors import InferproofError
from inferproof_base.signals import uninterrupted

if TYPE_CHECKING:
    from inferproof_reference.engines import RunningEngine

_OWN_ENGINE_BUDGET = (2_000_000, 20_000)  # tokens and requests; an engine that we started sends no bill


def load_target(args: argparse.Namespace) -> Target:
    target = Target.load(args.target, model=args.model, timeout_s=args.timeout)
    validate_known_failures(target.profile)
    return target


def new_job(args: argparse.Namespace, target: Target, progress: TerminalProgress | None = None) -> Job:
    budget = Budget(args.budget_tokens, args.budget_requests)
    job = Job(target, budget=budget, seed=args.seed, progress=progress, routes=args.route)
    job.report.fail_on = args.fail_on
    return job


class Measurement(ExitStack):
    """Open one job in the block, and run each part inside `job.part(name)`.

    Leaving the block, by an interrupt too, stops what was started, publishes the report and sets `exit_status`.
    An error goes on its way, after what was found before it has been published.
    """

    exit_status: int

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        prepare_folder(args.out)
        self._args, self._progress = args, self.enter_context(TerminalProgress())
        self._job: Job | None = None

    def job_on(self, target: Target) -> Job:
        self._job = self.enter_context(new_job(self._args, target, self._progress))
        return self._job

    def job_on_own_engine(self, *, gateway: bool) -> tuple[Job, "RunningEngine"]:
        """With `gateway`, the target is the reference pipeline in front of the engine."""
        from inferproof_reference.launch import start_pipeline

        args, progress = self._args, self._progress
        workdir = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="inferproof-")))
        engine, embedding_engine = self.enter_context(engines_for(args, workdir, progress, embeddings=gateway))
        if gateway:
            progress.status("Starting the gateway")
            pipeline = self.enter_context(start_pipeline(engine, workdir, embedding_engine=embedding_engine))
            progress.note(f"The reference pipeline is up, in front of {engine.description}.")
            job = self.job_on(Target(Profile(**pipeline.profile, timeout_s=args.timeout), pipeline.env))
        else:
            job = self.job_on(Target(Profile(name="reference", base_url=engine.base_url, model=engine.model), {}))
        if engine.child:
            job.budget.raise_defaults(*_OWN_ENGINE_BUDGET)
        job.target.redactor.add(engine.api_key or "")
        job.report.target.engine, job.report.target.simulated = engine.description, engine.kind == "simulated"
        return job, engine

    def __exit__(self, *raised: Any) -> bool:
        error = raised[1]
        try:
            super().__exit__(*raised)
        except (KeyboardInterrupt, Exception) as late:  # while the engine was being stopped
            error = late
        interrupted = isinstance(error, KeyboardInterrupt)
        if self._job and (interrupted or not error or Digest(self._job.report).ran):
            with uninterrupted():
                self._publish(self._job, error)
            if interrupted or not error:
                return True
        raise error

    def _publish(self, job: Job, error: BaseException | None) -> None:
        job.report.interrupted = isinstance(error, KeyboardInterrupt)
        if isinstance(error, Exception):
            message = str(error) if isinstance(error, InferproofError) else f"inferproof stopped on {error!r}."
            job.report.problems.append(Problem(part=self._args.command, message=message))
        self.exit_status = publish(job.finished_report(), self._args.out)
