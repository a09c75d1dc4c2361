"""The frame around every command that measures: progress, interruption, the report and the exit status."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from inferproof.cli.terminal import TerminalProgress
from inferproof.errors import ConfigError
from inferproof.job import Job
from inferproof.known_failures import validate_known_failures
from inferproof.progress import Progress
from inferproof.report.output import prepare_folder, publish
from inferproof.results.gate import exit_status
from inferproof.target import Target
from inferproof.wire.budget import Budget


def load_target(args: argparse.Namespace) -> Target:
    target = Target.load(args.target, model=args.model, timeout_s=args.timeout)
    validate_known_failures(target.profile)
    return target


def new_job(args: argparse.Namespace, target: Target, progress: Progress) -> Job:
    return Job(target, budget=Budget(args.budget_tokens, args.budget_requests), seed=args.seed, progress=progress)


@contextmanager
def target_job(args: argparse.Namespace, progress: Progress) -> Iterator[Job]:
    with new_job(args, load_target(args), progress) as job:
        yield job


def measure(
    args: argparse.Namespace,
    work: Callable[[Job], None],
    open_job: Callable[[argparse.Namespace, Progress], AbstractContextManager[Job]] = target_job,
) -> int:
    """`work` runs its parts, each inside `job.part(name)`. Whatever happens, what they found is written."""
    prepare_folder(args.out)
    job = None
    try:
        with TerminalProgress() as progress, open_job(args, progress) as job:
            progress.redact = job.target.redactor.text
            work(job)
    except KeyboardInterrupt:
        if job is None:
            raise
        job.report.interrupted = True
    except ConfigError as error:
        raise ConfigError(job.target.redactor.text(str(error)) if job else str(error)) from None
    report = job.finished_report()
    publish(report, args.out, args.fail_on)
    return exit_status(report, args.fail_on)
