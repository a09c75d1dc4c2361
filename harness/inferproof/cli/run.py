"""inferproof run"""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from inferproof.cli.check import add_check_arguments
from inferproof.cli.engine_options import add_engine_arguments, engines_for
from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list
from inferproof.errors import ConfigError
from inferproof.progress import Progress

if TYPE_CHECKING:
    from inferproof.job import Job
    from inferproof_reference.engines import RunningEngine

PARTS = ("check", "load", "chaos", "stages")
_OWN_ENGINE_BUDGET = (2_000_000, 20_000)  # tokens and requests; an engine that we started sends no bill


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser, optional=True)
    parser.add_argument("--parts", type=_parts, default=PARTS, metavar=",".join(PARTS), help="default: all four")
    add_check_arguments(parser)
    add_measuring_arguments(parser)
    add_engine_arguments(parser)


def _parts(text: str) -> list[str]:
    names = comma_list(text.lower())
    if not names or set(names) - set(PARTS):
        raise argparse.ArgumentTypeError(f"must name some of {', '.join(PARTS)}, not {text!r}")
    return names


def run(args: argparse.Namespace) -> int:
    from inferproof.cli.measuring import measure, target_job
    from inferproof.rules.catalogue import select_rules
    from inferproof.run import run_parts

    rules = select_rules(args.only)
    if args.target and (
        args.engine or args.tokenizer or args.context_window or args.vllm_arg or args.tensor_parallel > 1
    ):
        raise ConfigError(
            "--engine and its options start the reference pipeline, and TARGET names another endpoint.",
            fix="Give one or the other. A target's tokenizer and context_window go in its profile.",
        )
    engines: list[RunningEngine] = []

    def work(job: "Job") -> None:
        run_parts(job, args.parts, rules, thorough=args.thorough, engine=next(iter(engines), None))

    return measure(args, work, target_job if args.target else lambda args, progress: _own_job(args, progress, engines))


@contextlib.contextmanager
def _own_job(args: argparse.Namespace, progress: Progress, started: list["RunningEngine"]) -> Iterator["Job"]:
    """A job on the reference pipeline, which runs for as long as the job does."""
    from inferproof.cli.measuring import new_job
    from inferproof.profile import Profile
    from inferproof.target import Target
    from inferproof_reference.launch import start_pipeline

    with contextlib.ExitStack() as stack:
        workdir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inferproof-")))
        engine, embedding_engine = stack.enter_context(engines_for(args, workdir, progress))
        progress.status("Starting the gateway")
        pipeline = stack.enter_context(start_pipeline(engine, workdir, embedding_engine=embedding_engine))
        progress.note(f"The reference pipeline is up, in front of {engine.description}.")
        target = Target(Profile(**pipeline.profile, timeout_s=args.timeout), pipeline.env)
        job = stack.enter_context(new_job(args, target, progress))
        if engine.child:
            job.budget.raise_defaults(*_OWN_ENGINE_BUDGET)
        job.report.target.engine, job.report.target.simulated = engine.description, engine.kind == "simulated"
        started.append(engine)
        yield job
