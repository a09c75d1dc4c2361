"""inferproof load"""

import argparse

from inferproof.cli.options import add_measuring_arguments, add_target_arguments, positive_float, positive_int
from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof_base.errors import ConfigError

_MOST_PROCESSES = 256
_PASSED_TO_THE_UI = ("out", "seed", "budget_tokens", "budget_requests", "fail_on")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The default budget applies to every target. On loopback, a --duration, --requests or trace lifts it; "
        "a --budget-tokens or --budget-requests that you give always holds."
    )
    add_target_arguments(parser)
    parser.add_argument("--users", type=positive_int, metavar="N", help="closed loop: each waits for its reply (8)")
    parser.add_argument("--duration", type=positive_float, metavar="S", help="how long to begin new calls (30)")
    for flag in WORKLOAD_FLAGS:
        parser.add_argument(flag.option, metavar=flag.metavar, help=flag.help)
    parser.add_argument(
        "--processes", type=positive_int, metavar="N", help="generator processes (1, or as many as ulimit -n needs)"
    )
    parser.add_argument("--ui", action="store_true", help="serve Locust's web UI, and start runs from there")
    parser.add_argument("--ui-port", type=positive_int, default=8089, metavar="N", help="its port (%(default)s)")
    add_measuring_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from inferproof.cli.measuring import Measurement, load_target
    from inferproof.load.run import run_load
    from inferproof.load.workload.choosing import amend_profile, choose_scenario, states_an_end
    from inferproof.load.workload.planning import require_an_end

    if args.users and args.rate:
        raise ConfigError("--users and --rate cannot be combined.", fix="Keep --users for a closed loop, or --rate.")
    if (args.processes or 1) > _MOST_PROCESSES or args.ui_port > 65_535:
        raise ConfigError(f"--processes can be at most {_MOST_PROCESSES}, and --ui-port at most 65535.")
    scenario, target = choose_scenario(vars(args)), amend_profile(load_target(args), vars(args))
    if args.ui:
        from inferproof.cli.terminal import TerminalProgress
        from inferproof.load.web_ui import serve_web_ui

        progress = TerminalProgress()
        progress.note(f"Each run's report goes to {args.out}")
        return serve_web_ui(target, _locust_arguments(args), args.processes or 1, args.ui_port, progress)

    with Measurement(args) as measurement:
        job = measurement.job_on(target)
        require_an_end(job, end_stated := states_an_end(vars(args), scenario))
        with job.part("load"):
            run_load(job, scenario, end_stated=end_stated, processes=args.processes)
    return measurement.exit_status


def _locust_arguments(args: argparse.Namespace) -> list[str]:
    """Prices and the metrics' address are in the profile by now, which goes by the environment."""
    names = [flag.name for flag in WORKLOAD_FLAGS if flag.name not in ("prices", "metrics_url")]
    values = {name.replace("_", "-"): getattr(args, name) for name in (*names, *_PASSED_TO_THE_UI, "users")}
    values["route"] = next(iter(args.route), None)
    values["run-time"] = args.duration and max(1, round(args.duration))
    return [f"--{name}={value}" for name, value in values.items() if value is not None]
