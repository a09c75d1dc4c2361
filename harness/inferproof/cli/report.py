"""inferproof report"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", type=Path, metavar="REPORT.json", help="a report, or the folder that holds one")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the files go (default: beside the report)")


def run(args: argparse.Namespace) -> int:
    from inferproof.report.curl_lines import rebuild_curl_lines
    from inferproof.report.digest import Digest
    from inferproof.report.folders import prepare_folder, store_renderings
    from inferproof.report.output import renderings
    from inferproof.report.summary import print_summary
    from inferproof.results.provenance import is_own
    from inferproof.results.stored import load_report, report_file

    report, source = load_report(args.report), report_file(args.report)
    rebuild_curl_lines(report, own=is_own(source))
    folder = args.out or source.parent
    prepare_folder(folder)
    store_renderings(renderings(report), source, folder)
    print_summary(Digest(report), folder)
    return 0
