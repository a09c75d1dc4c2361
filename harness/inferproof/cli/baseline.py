"""inferproof baseline"""

import argparse
from pathlib import Path

from inferproof_base.errors import ConfigError
from inferproof_base.printable import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("profile", type=Path, metavar="PROFILE.toml", help="its known_failures are rewritten")
    parser.add_argument(
        "report",
        type=Path,
        nargs="?",
        default=Path("reports/latest"),
        metavar="REPORT.json",
        help="the run whose findings to accept (%(default)s)",
    )
    parser.add_argument("--reason", metavar="TEXT", help="for new entries (default: the date of the run)")
    parser.add_argument("--add", action="store_true", help="remove nothing, also what this run did not see")


def run(args: argparse.Namespace) -> int:
    from inferproof.known_failures import write_known_failures
    from inferproof.results.baseline import baseline_of
    from inferproof.results.stored import load_report
    from inferproof.target.profile import Profile
    from inferproof_base.files import load_toml

    if args.profile.suffix == ".json" or args.profile.is_dir():
        raise ConfigError("The profile comes first.", got=str(args.profile), fix="inferproof baseline PROFILE REPORT")
    listed, report = load_toml(args.profile, Profile).known_failures, load_report(args.report)
    wanted = baseline_of(report, listed, add=args.add)
    reason = (args.reason or "").strip() or f"Found on {report.started:%Y-%m-%d}."
    write_known_failures(args.profile, wanted, reason)
    for name, breaches in wanted.items():
        old = {breach for entry in listed if entry.id == name for breach in entry.breaches or []}
        changes = [f"+ {name} [{one}]" for one in breaches if one not in old]
        changes += [f"- {name} [{one}]" for one in sorted(old - set(breaches))]
        for line in changes or [f"- {name}"] * (not breaches):
            print(printable(line))
    count = sum(map(len, wanted.values()))
    print(printable(f"{args.profile} accepts {count:,} breach{'es' * (count != 1)} of what this run tested."))
    return 0
