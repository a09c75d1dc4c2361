"""Writing a finished report to its folder, and summing it up on the terminal."""

import json
import os
from collections import Counter
from pathlib import Path

from rich.console import Console

from inferproof.errors import ConfigError
from inferproof.files import write_text
from inferproof.printable import printable
from inferproof.report.waterfall import waterfall
from inferproof.results.report import Report


def prepare_folder(folder: Path) -> None:
    """Fail before anything is spent, not after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot create {folder}: {error.strerror}.", fix="Choose another --out.") from None
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"Cannot write to {folder}.", fix="Choose another --out.")


def write_report(report: Report, folder: Path) -> None:
    write_text(folder / "report.json", json.dumps(report.model_dump(mode="json", exclude_none=True), indent=1))


def publish(report: Report, folder: Path, fail_on: str) -> None:
    write_report(report, folder)
    for result in report.checks or []:
        if result.finding:
            lines = [f"expected {result.finding.expected}", f"got {result.finding.got}", *result.finding.curl]
            print(printable("\n    ".join([f"{result.verdict} {result.id}", *lines])))
        elif result.reason:
            print(printable(f"{result.verdict} {result.id}: {result.reason}"))
    if report.stages and report.latency:
        Console().print(waterfall(report.stages, report.latency))
    for problem in report.problems:
        print(printable(problem.message))
    print(dict(Counter(str(result.verdict) for result in report.checks or [])), report.spent, report.duration_s)
