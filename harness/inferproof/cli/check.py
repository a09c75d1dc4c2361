"""inferproof check"""

import argparse
from typing import TYPE_CHECKING

from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list
from inferproof.printable import printable
from inferproof.progress import Progress

if TYPE_CHECKING:
    from inferproof.job import Job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add_check_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the plan and the most it can spend; send nothing")
    add_measuring_arguments(parser)


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", type=comma_list, action="extend", default=[], metavar="AREA_OR_ID,...", help="these rules alone"
    )
    parser.add_argument("--thorough", action="store_true", help="draw five times as many examples")


def run(args: argparse.Namespace) -> int:
    from inferproof.checks.plan import describe_plan
    from inferproof.checks.suite import run_checks
    from inferproof.cli.measuring import measure, target_job
    from inferproof.rules.catalogue import select_rules

    rules = select_rules(args.only)
    if args.dry_run:
        with target_job(args, Progress()) as job:
            print(printable(describe_plan(job, rules)))
        return 0

    def work(job: "Job") -> None:
        with job.part("check"):
            run_checks(job, rules, thorough=args.thorough)

    return measure(args, work)
