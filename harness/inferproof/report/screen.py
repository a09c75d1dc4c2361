"""Text on the terminal. Lines are never wrapped, so that a command can be pasted."""

from collections.abc import Iterable

from rich.console import Console
from rich.measure import measure_renderables
from rich.table import Table as Grid
from rich.text import Text

from inferproof.report.table import Cell, Table
from inferproof_base.printable import printable

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red", "warn": "yellow", "title": "bold", "dim": "dim"}
_LONGEST_WORD, _GAP = 24, 2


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
    """Columns that would not fit without breaking words go to a further table, beside the first column again."""
    rows = [[*map(styled, [table.title, *table.header[1:]])], *([*map(_cell, row)] for row in table.rows)]
    sizes = [measure_renderables(console, console.options, column) for column in zip(*rows, strict=True)]

    def fits(part: list[int]) -> bool:
        """Rich narrows the widest columns to one width."""
        longest_word = min(max(sizes[n].minimum for n in part), _LONGEST_WORD)
        return sum(min(sizes[n].maximum, longest_word) + _GAP for n in part) <= console.width

    parts = [[0]]
    for column in range(1, len(sizes)):
        if parts[-1][1:] and not fits([*parts[-1], column]):
            parts.append([0])
        parts[-1].append(column)
    for part in parts:
        grid = Grid(box=None, pad_edge=False)
        for n in part:
            grid.add_column(rows[0][n], justify="right" if table.numeric[n] else "left", overflow="fold")
        for row in rows[1:]:
            grid.add_row(*(row[n] for n in part))
        console.print()
        console.print(grid)
    if table.note:
        console.print(styled(table.note, "dim"))


def _cell(cell: Cell) -> Text:
    shares, text = dict(cell.shares), styled(cell.text, cell.tone)
    if judged := sum(shares.values()) - shares.get("inconclusive", 0):
        return Text.assemble(text, "\n", styled(f"{shares['pass']}/{judged} passed", "dim"))
    return text
