"""Writing a finished report to its folder, and summing it up."""

import os
from collections.abc import Iterator
from pathlib import Path

from inferproof.report.digest import Digest
from inferproof.report.junit import junit
from inferproof.report.pages import report_html, report_markdown
from inferproof.report.step_summary import add_to_step_summary
from inferproof.report.summary import print_summary
from inferproof.results.gate import exit_status
from inferproof.results.report import Report
from inferproof.results.stored import save_report
from inferproof_base.errors import ConfigError
from inferproof_base.files import write_text


def prepare_folder(folder: Path) -> None:
    """Fail before anything is spent, not after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot create {folder}: {error.strerror}.", fix="Choose another --out.") from None
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"Cannot write to {folder}.", fix="Choose another --out.")


def write_report(report: Report, folder: Path) -> None:
    """report.json comes first: the rest can be made from it again."""
    save_report(report, folder / "report.json")
    write_renderings(report, folder)


def write_renderings(report: Report, folder: Path) -> None:
    digest = Digest(report)
    write_text(folder / "report.html", report_html(digest))
    write_text(folder / "report.md", report_markdown(digest))
    write_text(folder / "junit.xml", junit(report))
    add_to_step_summary(_step_summaries(digest))


def _step_summaries(digest: Digest) -> Iterator[str]:
    yield report_markdown(digest, brief=True)
    yield f"**inferproof: {digest.outcome}**: {digest.headline}. The rest is too long for this page: see report.html."


def publish(report: Report, folder: Path) -> int:
    """Gives the exit status."""
    write_report(report, folder)
    print_summary(Digest(report), folder)
    return exit_status(report)
