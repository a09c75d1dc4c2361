"""inferproof chaos"""

import argparse
import re
from pathlib import Path

from inferproof.cli.engine_options import add_engine_arguments, has_engine_options
from inferproof.cli.options import add_measuring_arguments, add_target_arguments, comma_list, int_up_to
from inferproof_base.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without TARGET, the reference pipeline is broken on all three of its links. With TARGET alone, only our own "
        "side of the link to it is. With --upstream-listen, TARGET is your gateway, and both of its sides are seen."
    )
    add_target_arguments(parser, optional=True)
    parser.add_argument(
        "--scenario",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME_OR_FILE",
        help="run these alone (default: every shipped one that the set-up allows)",
    )
    parser.add_argument("--list", action="store_true", help="show the shipped scenarios and exit")
    parser.add_argument(
        "--schedules", type=int_up_to(1000), metavar="N", help="generated fault schedules (2, or 0 with --scenario)"
    )
    parser.add_argument(
        "--upstream-listen",
        type=_host_and_port,
        action="append",
        default=[],
        metavar="HOST:PORT",
        help="serve your gateway's upstream here; give it twice to test failover (127.0.0.1:9400 with --upstream)",
    )
    parser.add_argument("--upstream", metavar="URL", help="your real engine, behind that upstream (default: simulated)")
    add_engine_arguments(parser, default="simulated")
    add_measuring_arguments(parser)


def _host_and_port(text: str) -> tuple[str, int]:
    """Also as it stands in a gateway's configuration, with http:// and /v1. A bare port is on loopback."""
    found = re.fullmatch(r"(?:http://)?(?:(?:\[([0-9a-fA-F:]+)\]|([\w.-]*)):)?([0-9]{1,5})(?:/v1)?/?", text.strip())
    if not found or not 0 < int(found[3]) < 65536:
        raise argparse.ArgumentTypeError(f"must be HOST:PORT, such as 127.0.0.1:9400, not {text!r}")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _engine_url(text: str) -> str:
    from inferproof.target.profile import checked_url

    try:
        url = checked_url(text).rstrip("/").removesuffix("/chat/completions")
    except ValueError as error:
        raise ConfigError(f"--upstream {error}") from None
    if "@" in url or "?" in url:
        raise ConfigError(
            "--upstream holds a password or a query.", fix="Leave it out: the gateway's key is passed on."
        )
    return url + "/v1" if url.count("/") == 2 else url


def _refuse_mixed_setups(args: argparse.Namespace) -> None:
    if args.target is None and (args.upstream_listen or args.upstream):
        raise ConfigError(
            "--upstream-listen and --upstream need your gateway as TARGET.",
            fix="For example: inferproof chaos http://localhost:4000/v1 --upstream-listen 127.0.0.1:9400",
        )
    if args.target is not None and has_engine_options(args):
        raise ConfigError(
            "--engine and its options are for the reference pipeline.", fix="Leave out TARGET, or use --upstream."
        )
    if args.target is None and args.timeout:
        raise ConfigError("--timeout states a TARGET's deadline.", fix="Leave it out, or set deadline_s in a scenario.")
    if len(set(args.upstream_listen)) < len(args.upstream_listen):
        raise ConfigError("--upstream-listen names one address twice.", fix="Give each replica a port of its own.")


def run(args: argparse.Namespace) -> int:
    from inferproof.chaos.run import run_chaos
    from inferproof.chaos.scenario import default_scenarios, find_scenarios
    from inferproof.chaos.toxiproxy import Address
    from inferproof.cli.measuring import Measurement, load_target

    if args.list:
        for scenario in default_scenarios():
            print(f"{scenario.name:<32} {scenario.description}")
        return 0
    if args.target is None and args.scenario and "://" in args.scenario[-1]:  # --scenario takes every word after it
        args.target = args.scenario.pop()
    _refuse_mixed_setups(args)
    names = [name for word in args.scenario for name in ([word] if Path(word).suffix else comma_list(word))]
    scenarios = find_scenarios(names)
    listen = [Address(*address) for address in args.upstream_listen]
    engine_url = _engine_url(args.upstream) if args.upstream else None
    args.engine = args.engine or "simulated"
    with Measurement(args) as measurement:
        if args.target is None:
            job, engine = measurement.job_on_own_engine(gateway=False)  # chaos puts its own in front
        else:
            job, engine = measurement.job_on(load_target(args)), None
        with job.part("chaos"):
            run_chaos(
                job, engine=engine, listen=listen, engine_url=engine_url, scenarios=scenarios, schedules=args.schedules
            )
    return measurement.exit_status
