"""The records of a JSON Lines, JSON, CSV or text file, one at a time."""

import csv
import itertools
import json
import math
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

from inferproof.api.values import parse_json
from inferproof.load.workload.scenario import MOST_TOKENS
from inferproof_base.errors import ConfigError

MAX_RECORD_CHARACTERS = 256 << 20  # a HAR file is one record
_READ_CHARACTERS = 1 << 16
_TITLE_LINES = 10
_SUM_LABELS = ("total", "totals", "grandtotal", "subtotal", "sum")
_UNIX_TIME = re.compile(r"(\d{10}|\d{13})(\.\d*)?")
_FENCE = r"```\w*"  # around a file that was copied from a chat or a page
_BETWEEN_VALUES, _BETWEEN_ITEMS = re.compile(rf"(?:\s+|{_FENCE})*"), re.compile(r"[\s,]*")
_ONE_CHAT = re.compile(r'\[\s*\{\s*"(role|content)"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"(role|content)"')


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


def read_cells(path: Path, file: TextIO, prompt_columns: Collection[str]) -> Iterator[tuple[int, Any]]:
    """Each record with the line on which it starts. A CSV header is the line that has one of `prompt_columns`."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return ((number, line.rstrip("\n")) for number, line in enumerate(_lines(path, file), 1) if line.strip())
    start = file.read(_READ_CHARACTERS)
    file.seek(0)
    if "\0" in start:
        raise ConfigError(f"{path} is not a text file.", fix="Unpack it, or save it as JSON Lines or CSV in UTF-8.")
    is_json = suffix in (".json", ".jsonl", ".ndjson", ".har") or re.match(r"\s*[\[{]", start)
    return _json_values(path, file) if is_json else _csv_rows(path, file, prompt_columns)


def _too_large(path: Path, line: int) -> ConfigError:
    problem = f"{path}, line {line}: one record is past the limit of {MAX_RECORD_CHARACTERS:,} characters."
    return ConfigError(problem, fix="Use a part of it.")


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARACTERS), ""), 1):
        if len(line) == MAX_RECORD_CHARACTERS:
            raise _too_large(path, number)
        yield line


def _json_values(path: Path, file: TextIO) -> Iterator[tuple[int, Any]]:
    """The values of JSON Lines, or the items of an array, with no more than one of them in memory."""
    decode = json.JSONDecoder().raw_decode
    text, start, end, line, in_array = "", 0, 0, 1, False
    ended = cut_off = False
    while True:
        if not ended and (cut_off or len(text) - end < _READ_CHARACTERS // 2):
            if len(text) - start > MAX_RECORD_CHARACTERS:
                raise _too_large(path, line)
            more = file.read(max(_READ_CHARACTERS, len(text) - start))
            text, start, end, ended = text[start:] + more, 0, end - start, not more
        gap = (_BETWEEN_ITEMS if in_array else _BETWEEN_VALUES).match(text, end)
        end = gap.end() if gap else end
        line, start, cut_off = line + text.count("\n", start, end), end, end == len(text)
        if cut_off:
            if not ended:
                continue
            if in_array:
                raise ConfigError(f"{path} ends inside its array.", fix="Copy it again: it was cut off.")
            return
        if text[start] == "[]"[in_array] and not _ONE_CHAT.match(text, start):
            in_array, end = not in_array, start + 1
            continue
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            cut_off = not ended and (error.msg.startswith("Unterminated") or error.pos > len(text) - 16)
            if not cut_off:
                where = line + text.count("\n", start, error.pos)
                fix = "Mend that line. JSON has no comments, and no comma before a closing bracket."
                raise ConfigError(f"{path}, line {where}: not JSON ({error.msg}).", fix=fix) from None
        except (ValueError, RecursionError):
            raise ConfigError(f"{path}, line {line}: not JSON (too large or too deep).") from None
        else:
            yield line, {"messages": value} if isinstance(value, list) else value


def _csv_rows(path: Path, file: TextIO, prompt_columns: Collection[str]) -> Iterator[tuple[int, Any]]:
    lines = _lines(path, file)
    top = list(itertools.islice(lines, _TITLE_LINES))
    skipped, delimiter = _header(path, top, prompt_columns)
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    padded = f"{delimiter} " in top[skipped]
    source = itertools.chain(top[skipped:], lines)
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=padded, strict=True), skipped + 1
    try:
        names = next(reader)
        line = skipped + reader.line_num + 1
        for cells in reader:
            cells = [delimiter.join(cells)] if len(names) == 1 else cells
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ConfigError(f"{path}, line {line}: more cells than columns.", fix='Put the prompt in "quotes".')
            filled = [cell for cell in cells if cell.strip()]
            if filled and cells != names and not _is_a_sum(filled) and not re.fullmatch(_FENCE, cells[0].strip()):
                yield line, dict(zip(names, cells, strict=False))
            line = skipped + reader.line_num + 1
    except csv.Error:
        fix = 'Put the whole prompt in "quotes", and double each quote inside it.'
        raise ConfigError(f"{path}, line {line}: a quote is not closed at the end of its cell.", fix=fix) from None


def _is_a_sum(cells: list[str]) -> bool:
    labelled = len(cells) > 1 and cells[0].lower().replace(" ", "").rstrip(":") in _SUM_LABELS
    return labelled and not re.search("[A-Za-z]", "".join(cells[1:]))


def _header(path: Path, lines: list[str], prompt_columns: Collection[str]) -> tuple[int, str]:
    """The line that names the columns, which a title may precede, and its delimiter."""

    def columns(choice: tuple[int, str]) -> int:
        names = [plain(cell) for cell in lines[choice[0]][:4096].split(choice[1])]
        named = [name for name in names if name]
        return len(named) if any(name.rstrip("0123456789") in prompt_columns for name in named) else 0

    best = max(itertools.product(range(len(lines)), ",;\t|"), key=columns, default=None)
    if best is None or not columns(best):
        fix = "Call the column prompt, messages or prompt_tokens. For one prompt a line, name the file .txt."
        raise ConfigError(f"{path} has no line that names its columns.", fix=fix)
    return best
