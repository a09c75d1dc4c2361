"""Text on the terminal. Lines are never wrapped, so that a command can be pasted."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from inferproof.report.table import Cell, Table
from inferproof_base.printable import printable

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red", "warn": "yellow", "title": "bold", "dim": "dim"}


def styled(text: str, tone: str = "") -> Text:
    """On one line, so that an endpoint's text cannot pose as ours."""
    return Text(printable(text).replace("\n", "\\n"), style=_STYLES.get(tone, ""))


def labelled(label: str, lines: Iterable[str], tone: str = "title", width: int = 8) -> list[Text]:
    return [
        Text.assemble(styled(("" if position else label).ljust(width), tone), styled(line))
        for position, line in enumerate(lines)
    ]


def show(console: Console, lines: list[Text]) -> None:
    """A paragraph, if there is anything to say."""
    if lines:
        console.print()
        console.print(Text("\n").join(lines), soft_wrap=True)


def show_table(console: Console, table: Table) -> None:
    grid = Grid(box=None, pad_edge=False)
    for name, numeric in zip([table.title, *table.header[1:]], table.numeric, strict=True):
        grid.add_column(styled(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    console.print()
    console.print(grid)
    if table.note:
        console.print(styled(table.note, "dim"))


def _cell(cell: Cell) -> Text:
    shares, text = dict(cell.shares), styled(cell.text, cell.tone)
    if judged := sum(shares.values()) - shares.get("inconclusive", 0):
        return Text.assemble(text, "\n", styled(f"{shares['pass']}/{judged} passed", "dim"))
    return text
