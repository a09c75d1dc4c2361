"""inferproof audit"""

import argparse
from pathlib import Path

from inferproof.cli.options import add_fail_on_argument, add_list_argument, add_out_argument
from inferproof_base.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a HAR file, a cassette, or a folder")
    add_list_argument(parser, "--host", "NAME,...", "only calls to a host whose address holds one of these")
    add_list_argument(parser, "--only", "AREA_OR_ID,...", "these rules alone")
    add_list_argument(parser, "--skip", "AREA_OR_ID,...", "all rules but these")
    parser.add_argument("--profile", metavar="NAME|FILE", help="a profile whose tolerances and known failures count")
    parser.add_argument(
        "--prompts-in-report", choices=("yes", "no"), default="no", help="yes: findings keep their bodies (no)"
    )
    add_out_argument(parser)
    add_fail_on_argument(parser)


def run(args: argparse.Namespace) -> int:
    from inferproof.audit.files import find_sources
    from inferproof.audit.run import Audit
    from inferproof.cli.terminal import TerminalProgress
    from inferproof.report.folders import prepare_folder
    from inferproof.report.output import publish
    from inferproof.rules.catalogue import select_rules
    from inferproof.target import find_profile
    from inferproof_base.signals import uninterrupted

    audit = Audit(select_rules(args.only, args.skip), args.profile and find_profile(args.profile), args.host)
    sources, interrupted = find_sources(args.paths), False
    prepare_folder(args.out)
    try:
        with TerminalProgress() as progress:
            audit.read(sources, progress)
    except KeyboardInterrupt:
        interrupted = True
    with uninterrupted():
        report = audit.report(with_text=args.prompts_in_report == "yes")
        report.fail_on, report.interrupted = args.fail_on, interrupted
        if report.audit and not (report.checks or interrupted):
            found = [f"{report.audit.files:,} recordings", *(gap.cause for gap in report.gaps)]
            found += [f"{count:,} calls that {reason}" for reason, count in report.audit.skipped.items()]
            fix = "Record calls to chat, completions, responses, messages or embeddings, with their content."
            raise ConfigError("There is no call to judge.", got="; ".join(found), fix=fix)
        return publish(report, args.out)
