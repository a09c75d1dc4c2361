"""inferproof compare"""

import argparse
from pathlib import Path

from inferproof.cli.options import add_fail_on_argument, positive_float
from inferproof_base.errors import ConfigError

_MOST_REPORTS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", type=Path, nargs="+", metavar="REPORT.json", help="two or more; the earlier first")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write compare.html and compare.md here")
    parser.add_argument(
        "--as",
        dest="purpose",
        choices=("before-after", "side-by-side"),
        help="only before-after can fail (default: that for two reports)",
    )
    parser.add_argument(
        "--threshold",
        type=positive_float,
        default=10.0,
        metavar="PERCENT",
        help="the least change in a figure that counts; twice this for p90 and p99 (%(default)g)",
    )
    add_fail_on_argument(parser)


def run(args: argparse.Namespace) -> int:
    from inferproof.report.compare.comparison import Comparison
    from inferproof.report.compare.output import publish_comparison
    from inferproof.results.stored import load_report

    if not 2 <= len(args.reports) <= _MOST_REPORTS:
        raise ConfigError(f"compare takes from 2 to {_MOST_REPORTS} reports.", got=str(len(args.reports)))
    reports = [load_report(path) for path in args.reports]
    try:
        comparison = Comparison(
            reports, args.reports, purpose=args.purpose, threshold=args.threshold / 100, fail_on=args.fail_on
        )
    except OverflowError:
        raise ConfigError("A report holds a count too large to be real.", fix="Use it as it was written.") from None
    publish_comparison(comparison, args.out)
    return comparison.status
