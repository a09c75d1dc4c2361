"""inferproof check"""

import argparse
from typing import TYPE_CHECKING

from inferproof.cli.options import (
    add_list_argument,
    add_measuring_arguments,
    add_target_arguments,
    positive_float,
    positive_int,
)
from inferproof.cli.upstream import add_upstream_arguments, upstream_job
from inferproof_base.printable import printable

if TYPE_CHECKING:
    from inferproof.job import Job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add_check_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the plan and the most it can spend; send nothing")
    add_measuring_arguments(parser)


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    add_list_argument(parser, "--only", "AREA_OR_ID,...", "these rules alone")
    add_list_argument(parser, "--skip", "AREA_OR_ID,...", "neither send nor judge")
    parser.add_argument(
        "--thorough", action="store_true", help="more examples, and cases that can crash a server that is not robust"
    )
    add_upstream_arguments(parser)
    parser.add_argument(
        "--duration", type=positive_float, metavar="S", help="--thorough, and go on drawing examples for this long"
    )
    parser.add_argument("--concurrency", type=positive_int, metavar="N", help="the most checks at once (8)")


def apply_check_arguments(args: argparse.Namespace, job: "Job") -> None:
    from inferproof.rules.catalogue import areas_and_ids

    job.skipped, job.concurrency = areas_and_ids(args.skip), args.concurrency or job.concurrency
    job.thorough, job.draw_for_s = args.thorough or bool(args.duration), args.duration


def run(args: argparse.Namespace) -> int:
    from inferproof.checks.plan import describe_plan
    from inferproof.checks.suite import run_checks
    from inferproof.cli.measuring import Measurement, load_target, new_job
    from inferproof.rules.catalogue import select_rules

    rules = select_rules(args.only, args.skip, args.route)
    if args.dry_run:
        with new_job(args, load_target(args)) as job:
            print(printable(describe_plan(job, rules)))
        return 0

    with Measurement(args) as measurement:
        job = measurement.job_on(load_target(args))
        apply_check_arguments(args, job)
        upstream = upstream_job(args, measurement, job)
        with job.part("check"):
            run_checks(job, rules, upstream=upstream)
    return measurement.exit_status
