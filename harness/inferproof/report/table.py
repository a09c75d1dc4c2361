"""A table that HTML, Markdown and the terminal can all show."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from inferproof.report.wording import ABSENT

_FIGURE = re.compile(rf"{ABSENT}|[+-]?\d.{{0,24}}")


class Cell(NamedTuple):
    text: str
    tone: str = ""  # a verdict, for its colour
    anchor: str = ""
    note: str = ""  # in small print below it
    shares: tuple[tuple[str, int], ...] = ()  # a bar of counts, by tone
    page: str = ""  # the file that has the anchor, if it is another


class Table:
    """A column with nothing in it is left out unless the table is `whole`. A table without rows is false."""

    def __init__(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[str | Cell]],
        note: str = "",
        *,
        whole: bool = False,
    ) -> None:
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        kept = [n for n in range(len(header)) if whole or any(row[n].text not in ("", ABSENT) for row in cells)]
        self.title, self.note = title, note
        self.header = [header[n] for n in kept]
        self.rows = [[row[n] for n in kept] for row in cells]
        self.numeric = [n > 0 and all(_FIGURE.fullmatch(row[n].text or ABSENT) for row in cells) for n in kept]

    def __bool__(self) -> bool:
        return bool(self.rows)
