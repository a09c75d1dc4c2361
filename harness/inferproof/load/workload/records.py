"""One record of a workload file, and the values in its cells."""

import math
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from inferproof.api.values import parse_json
from inferproof.load.workload.scenario import MOST_TOKENS

_UNIX_TIME = re.compile(r"(\d{10}|\d{13})(\.\d*)?")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A column's name, whatever its case, spaces and underscores."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


class Record:
    """One row's cells, by the name of their column. An empty cell is absent. A bad one raises ValueError."""

    def __init__(self, cells: Any, line: int) -> None:
        cells = {"prompt": cells} if isinstance(cells, str) else cells
        if not isinstance(cells, dict):
            raise ValueError('not an object. Write it like {"prompt": "..."}.')
        self.cells: dict[str, Any] = cells
        self.line = line
        self._names = {
            plain(name): name
            for name, value in cells.items()
            if value is not None and not (isinstance(value, str) and not value.strip())
        }
        self._used: set[str] = set()
        self._parts: list[tuple[str, Record]] = []

    def has(self, *names: str) -> bool:
        return any(plain(name) in self._names for name in names)

    def find(self, *names: str) -> tuple[str, Any]:
        """The first of these columns that has a value: its name in the file, and the value."""
        for wanted in names:
            if (name := self._names.get(plain(wanted))) is not None:
                self._used.add(name)
                return name, self.cells[name]
        return names[0], None

    def get(self, *names: str) -> Any:
        return self.find(*names)[1]

    def part(self, name: str, cells: Any) -> "Record":
        """An object inside this record, whose unused columns are named with this one's."""
        self._parts.append((name, Record(cells, self.line)))
        return self._parts[-1][1]

    def unused(self) -> list[str]:
        inner = [f"{name}.{column}" for name, part in self._parts for column in part.unused()]
        return [name for name in self._names.values() if name not in self._used] + inner

    def text(self, *names: str) -> str | None:
        name, value = self.find(*names)
        if isinstance(value, dict | list):
            raise ValueError(f"{name} is not text. Put a conversation under messages.")
        return None if value is None else str(value)

    def label(self, *names: str) -> str | None:
        """An id. A spreadsheet writes 12 as 12.0 in a column that has gaps."""
        text = self.text(*names)
        return text and re.sub(r"(?<=\d)\.0$", "", text.strip())

    def nested(self, kind: type[list[Any]] | type[dict[str, Any]], *names: str) -> Any:
        """A list or an object, which a CSV cell holds as JSON. Empty where it is absent."""
        name, value = self.find(*names)
        if isinstance(value, str) and (parsed := parse_json(value)) is not None:
            value = parsed
        if not isinstance(value, kind | None):
            raise ValueError(f"{name} must be {'a list' if kind is list else 'an object'}, in JSON.")
        return value or kind()

    def number(self, *names: str, per_unit: float = 1) -> float | None:
        name, value = self.find(*names)
        return None if value is None else _number(name, value, ",") / per_unit

    def tokens(self, *names: str) -> int | None:
        name, value = self.find(*names)
        if value is None:
            return None
        number = _number(name, value, ",.")
        if number > MOST_TOKENS or not number.is_integer():
            raise ValueError(f"{name} is {value!r}. Write a whole number up to {MOST_TOKENS:,}.")
        return int(number)

    def has_no_unit(self, name: str) -> bool:
        """The time is a bare number, and too small for Unix time."""
        text = str(self.cells.get(self._names.get(plain(name), ""), "")).strip()
        return bool(re.fullmatch(r"[\d.,]+(e-?\d+)?", text)) and not _UNIX_TIME.fullmatch(text)

    def moment(self, name: str) -> float | None:
        """Unix time, from ISO 8601 or from Unix time in seconds or milliseconds."""
        name, value = self.find(name)
        if value is None:
            return None
        text = str(value).strip()
        if _UNIX_TIME.fullmatch(text):
            return float(text) / (1 if float(text) < 1e11 else 1000)
        if self.has_no_unit(name):
            raise ValueError(f"{name} is {text[:40]}, which has no unit. Call the column at_s or at_ms.")
        try:
            moment = datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text))
        except ValueError:
            raise ValueError(f"{name} is {text[:40]!r}. Write it like 2026-03-01T09:30:00.250Z.") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _number(name: str, value: Any, thousands: str) -> float:
    text = str(value).strip()
    if isinstance(value, str) and not text.isdigit():
        text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", text)
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{thousands}]\d{{3}}", text):
            raise ValueError(f"{name} is {text!r}, which can be read in two ways. Write it like 1024, or 1.5.")
        text = text.replace(",", ".") if re.fullmatch(r"\d+,\d+", text) else text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} is {text[:40]!r}. Write a plain number, 0 or more.")
    return number
