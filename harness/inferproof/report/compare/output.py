"""A comparison on the terminal, and as HTML and Markdown."""

from pathlib import Path

from rich.console import Console

from inferproof.report.compare.choice import rule_tables
from inferproof.report.compare.comparison import Comparison
from inferproof.report.escaping import markdown_text
from inferproof.report.pages import render
from inferproof.report.screen import labelled, show, show_table, styled
from inferproof.report.step_summary import add_to_step_summary
from inferproof_base.files import write_text

_ON_THE_TERMINAL = ("areas", "identity", "clients", "load", "stages", "tokens", "prices")
_MOST_FOLLOWERS = 4


def publish_comparison(comparison: Comparison, folder: Path | None) -> None:
    if folder:
        page = render("compare.html", comparison=comparison, folder=folder, rule_tables=rule_tables)
        write_text(folder / "compare.html", page)
        write_text(folder / "compare.md", render("compare.md", comparison=comparison, folder=folder))
    markdown = render("compare.md", comparison=comparison, folder=None)  # a step summary cannot link to files
    add_to_step_summary([markdown, f"**inferproof compare**: {markdown_text(comparison.outcome.text)}."])
    _print(comparison, folder)


def _print(comparison: Comparison, folder: Path | None) -> None:
    console = Console()
    console.print(styled(comparison.explanation), soft_wrap=True)
    for column in comparison.columns:
        about = "; ".join(f"{name}: {text}" for name, text in column.digest.subject.items())
        console.print(styled(f"{column.name}. {about}", "dim"), soft_wrap=True)
    for name, table in comparison.tables.items():
        if name in _ON_THE_TERMINAL or (name != "runs" and not comparison.gated):
            show_table(console, table)
    lines = []
    for lead, followers in comparison.causes:
        texts = [lead.title, f"{lead.subject}: {lead.before} -> {lead.after}. {lead.detail}".rstrip()]
        texts += [f"  with it, {one.subject}: {one.before} -> {one.after}" for one in followers[:_MOST_FOLLOWERS]]
        texts += [f"  and {len(followers) - _MOST_FOLLOWERS:,} more"] * (len(followers) > _MOST_FOLLOWERS)
        lines += labelled(lead.kind, filter(None, texts), lead.tone, 11)
    show(console, lines)
    show(console, [styled(note, "dim") for note in [*comparison.notes, comparison.dropped] if note])
    outcome, written = comparison.outcome, [styled(f"Comparison: {folder / 'compare.html'}")] if folder else []
    show(console, [styled(f"{outcome.text}.", outcome.tone), *written])
