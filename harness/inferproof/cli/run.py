"""inferproof run"""

import argparse

from inferproof.cli.check import add_check_arguments, apply_check_arguments
from inferproof.cli.engine_options import add_engine_arguments, has_engine_options
from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list
from inferproof.cli.upstream import upstream_job
from inferproof_base.errors import ConfigError

PARTS = ("check", "load", "chaos", "stages")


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
    from inferproof.cli.measuring import Measurement, load_target
    from inferproof.cli.parts import run_parts
    from inferproof.rules.catalogue import select_rules

    rules = select_rules(args.only, args.skip, args.route)
    if args.target and has_engine_options(args):
        raise ConfigError(
            "--engine and its options start the reference pipeline, and TARGET names another endpoint.",
            fix="Give one or the other. A target's tokenizer and context_window go in its profile.",
        )
    if args.upstream and not (args.target and "check" in args.parts):
        raise ConfigError("--upstream compares the checks of TARGET with its engine's.", fix="Name a gateway to check.")
    with Measurement(args) as measurement:
        if args.target:
            job, engine = measurement.job_on(load_target(args)), None
        else:
            job, engine = measurement.job_on_own_engine(gateway=True)
        apply_check_arguments(args, job)
        upstream = upstream_job(args, measurement, job)
        run_parts(job, args.parts, rules, engine=engine, upstream=upstream)
    return measurement.exit_status
