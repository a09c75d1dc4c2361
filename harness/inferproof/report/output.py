"""Writing a finished report to its folder, and summing it up."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from inferproof.report.digest import Digest
from inferproof.report.escaping import markdown_text
from inferproof.report.folders import store_run
from inferproof.report.junit import junit
from inferproof.report.pages import report_html, report_markdown
from inferproof.report.step_summary import add_to_step_summary
from inferproof.report.summary import print_summary
from inferproof.results.gate import exit_status
from inferproof.results.provenance import remember_as_own
from inferproof.results.report import Report
from inferproof.results.stored import report_json
from inferproof_base.errors import SetupError
from inferproof_base.printable import printable


def publish(report: Report, out: Path) -> int:
    """Gives the exit status. The summary is shown even if nothing can be written."""
    try:
        folder = write_report(report, out)
    except SetupError as error:
        _summarise(report, None)
        print(printable(f"inferproof: {error}"), file=sys.stderr)
        return exit_status(report) or error.exit_status
    _summarise(report, folder)
    return exit_status(report)


def _summarise(report: Report, folder: Path | None) -> None:
    try:
        print_summary(Digest(report), folder)
    except OSError:  # the terminal has closed, or the log's disk is full; the exit status still tells the outcome
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_report(report: Report, out: Path) -> Path:
    """Store a run of our own, and give its folder."""
    text = report_json(report)
    files = {"report.json": text.encode()}
    if not report.audit:  # a recording, which anyone may have made, must not choose where `replay` sends a key
        remember_as_own(text)
    try:
        files |= renderings(report)
    except Exception:  # a bug in a page must not cost the run
        store_run(files, out)
        raise
    try:
        return store_run(files, out)
    except OSError as error:
        problem = f"Cannot write the report to {out}: {error.strerror}. Any report there is of an earlier run."
        raise SetupError(problem, fix=_rescue(text)) from None


def _rescue(text: str) -> str:
    """The temporary folder is often on another disk, and report.json alone is small."""
    with contextlib.suppress(OSError):
        descriptor, name = tempfile.mkstemp(prefix="inferproof-report-", suffix=".json")
        try:
            with open(descriptor, "w") as file:
                file.write(text)
        except OSError:
            Path(name).unlink()
            raise
        return f"This run is saved. Make room, then run: inferproof report {name} --out DIR"
    return "Make room, or choose another --out."


def renderings(report: Report) -> dict[str, bytes]:
    """The pages by their file names. In GitHub Actions the step's summary is written too."""
    digest = Digest(report)
    add_to_step_summary(_step_summaries(digest))
    pages = {"report.html": report_html(digest), "report.md": report_markdown(digest), "junit.xml": junit(report)}
    return {name: page.encode(errors="backslashreplace") for name, page in pages.items()}


def _step_summaries(digest: Digest) -> Iterator[str]:
    yield report_markdown(digest, brief=True)
    headline = markdown_text(digest.headline)
    yield f"**inferproof: {digest.outcome}**: {headline} The rest is too long for this page: see report.html."
