"""inferproof check"""

import argparse
from typing import TYPE_CHECKING

from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list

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
    from inferproof.checks.runner import CheckRunner
    from inferproof.cli.measuring import measure
    from inferproof.rules.catalogue import select_rules

    rules = select_rules(args.only)

    def work(job: "Job") -> None:
        with job.part("check"):
            CheckRunner(job, rules, thorough=args.thorough).settle_all()

    return measure(args, work)
