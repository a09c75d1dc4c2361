"""inferproof stages"""

import argparse

from inferproof.cli.options import add_measuring_arguments, add_target_arguments, positive_float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--duration", type=positive_float, metavar="S", help="the longest that it may take (120)")
    add_measuring_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from inferproof.cli.measuring import Measurement, load_target
    from inferproof.stages.run import DEFAULT_DURATION_S, run_stages

    with Measurement(args) as measurement:
        job = measurement.job_on(load_target(args))
        with job.part("stages"):
            run_stages(job, duration_s=args.duration or DEFAULT_DURATION_S)
    return measurement.exit_status
