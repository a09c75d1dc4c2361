"""inferproof check"""

import argparse

from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list
from inferproof.cli.upstream import add_upstream_arguments, upstream_job
from inferproof_base.printable import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add_check_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the plan and the most it can spend; send nothing")
    add_measuring_arguments(parser)


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", type=comma_list, action="extend", default=[], metavar="AREA_OR_ID,...", help="these rules alone"
    )
    parser.add_argument(
        "--skip", type=comma_list, action="extend", default=[], metavar="AREA_OR_ID,...", help="neither send nor judge"
    )
    parser.add_argument("--thorough", action="store_true", help="draw five times as many examples")
    add_upstream_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from inferproof.checks.plan import describe_plan
    from inferproof.checks.suite import run_checks
    from inferproof.cli.measuring import Measurement, load_target, new_job
    from inferproof.rules.catalogue import areas_and_ids, select_rules

    rules = select_rules(args.only, args.skip, args.route)
    if args.dry_run:
        with new_job(args, load_target(args)) as job:
            print(printable(describe_plan(job, rules)))
        return 0

    with Measurement(args) as measurement:
        job = measurement.job_on(load_target(args))
        job.skipped = areas_and_ids(args.skip)
        upstream = upstream_job(args, measurement, job)
        with job.part("check"):
            run_checks(job, rules, thorough=args.thorough, upstream=upstream)
    return measurement.exit_status
