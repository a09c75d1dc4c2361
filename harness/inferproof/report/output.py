"""Writing a finished report to its folder, and summing it up on the terminal."""

import json
import os
from pathlib import Path

from inferproof.errors import ConfigError
from inferproof.files import write_text
from inferproof.report.digest import Digest
from inferproof.report.summary import print_summary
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
    report.fail_on = fail_on
    write_report(report, folder)
    print_summary(Digest(report), folder)
