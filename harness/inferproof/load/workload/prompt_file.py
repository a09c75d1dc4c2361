"""The user's own prompts or timed trace: JSON Lines, a JSON array, CSV, or one prompt a line."""

import csv
import itertools
import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from inferproof.load.workload.scenario import LONGEST_S, MOST_TOKENS
from inferproof_base.errors import ConfigError
from inferproof_base.files import read_text

MAX_FILE_BYTES = 64 << 20
MAX_ROWS = 200_000
_TITLE_LINES = 10
_SPELLINGS = {  # the best spelling first, as `_plain` writes it
    "messages": ("messages",),
    "prompt": ("prompt", "prompts", "text", "input", "question", "textinput", "instruction"),
    "prompt_tokens": ("prompttokens", "inputtokens", "inputlength", "contexttokens", "requesttokens"),
    "max_tokens": (
        *("maxtokens", "maxcompletiontokens", "outputtokens", "completiontokens"),
        *("outputlength", "generatedtokens", "responsetokens"),
    ),
    "at_s": ("ats",),
    "at_ms": ("atms",),
    "timestamp": ("timestamp",),
}
_CONTENT = {spelling for name in ("messages", "prompt", "prompt_tokens") for spelling in _SPELLINGS[name]}
_SUM_LABELS = ("total", "totals", "grandtotal", "subtotal")
_NEEDS = "Give each row a prompt, messages or prompt_tokens; max_tokens and at_s are optional."


class Row(BaseModel):
    messages: list[dict[str, Any]] | None = None
    prompt_tokens: int | None = None  # without messages: a prompt of this length is made up
    max_tokens: int | None = None
    at_s: float | None = None


def read_rows(path: Path) -> list[Row]:
    """A trace comes back in order of time, starting at 0."""
    rows: list[Row] = []
    for line, record in _records(path, read_text(path, MAX_FILE_BYTES)):
        if len(rows) == MAX_ROWS:
            raise ConfigError(f"{path} has more than the limit of {MAX_ROWS:,} rows.", fix="Use a part of it.")
        try:
            rows.append(_row(record))
            if (rows[-1].at_s is None) != (rows[0].at_s is None):
                raise ValueError("some rows have a time and others do not. Give all a time, or none.")
        except ValueError as error:
            raise ConfigError(f"{path}, line {line}: {error}") from None
    if not rows:
        raise ConfigError(f"{path} holds no prompt.", fix=_NEEDS)
    if rows[0].at_s is not None:
        rows.sort(key=lambda row: row.at_s or 0)
        first_s = rows[0].at_s or 0
        for row in rows:
            row.at_s = (row.at_s or 0) - first_s
        if (rows[-1].at_s or 0) > LONGEST_S:
            raise ConfigError(f"The trace in {path} spans more than a week.", fix="If it is in ms, call it at_ms.")
    return rows


def _records(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    is_json = suffix in (".json", ".jsonl", ".ndjson") or re.match(r"\s*[\[{]", text)
    return _json_records(path, text) if is_json else _csv_records(path, text)


def _json_records(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    decoder, start, line, counted = json.JSONDecoder(), re.compile(r"\S"), 1, 0
    position = 0
    while match := start.search(text, position):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        try:
            value, position = decoder.raw_decode(text, match.start())
        except (ValueError, RecursionError) as error:
            problem = error.msg if isinstance(error, json.JSONDecodeError) else "too large or too deep"
            where = f"{path}, line {getattr(error, 'lineno', line)}"
            raise ConfigError(f"{where}: not JSON ({problem}).", fix='Write it like {"prompt": "..."}.') from None
        is_one_chat = isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]
        if is_one_chat:
            value = {"messages": value}
        yield from ((line, record) for record in (value if isinstance(value, list) else [value]))


def _csv_records(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    lines = text.split("\n")
    skipped, delimiter = _header(path, lines[:_TITLE_LINES])
    rows = _csv_rows(path, lines, skipped, delimiter)
    _, names = next(rows)
    for line, cells in rows:
        if len(names) == 1:
            cells = [delimiter.join(cells)]
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ConfigError(f"{path}, line {line}: more cells than columns.", fix='Put the prompt in "quotes".')
        filled = [cell for cell in cells if cell.strip()]
        is_sum = len(filled) > 1 and _plain(filled[0]) in _SUM_LABELS and not any(map(_plain, filled[1:]))
        if filled and cells != names and not is_sum:
            yield line, dict(zip(names, cells, strict=False))


def _csv_rows(path: Path, lines: list[str], skipped: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts."""
    csv.field_size_limit(MAX_FILE_BYTES)
    source, padded = (f"{line}\n" for line in lines[skipped:]), f"{delimiter} " in lines[skipped]
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=padded, strict=True), skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error:
        fix = 'Put the whole prompt in "quotes", and double each quote inside it.'
        raise ConfigError(f"{path}, line {line}: a quote is not closed at the end of its cell.", fix=fix) from None


def _header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The line that names the columns, which a title may precede, and its delimiter."""

    def known_columns(choice: tuple[int, str]) -> int:
        cells = [_plain(cell) for cell in lines[choice[0]][:4096].split(choice[1])]
        known = sum(cell in spellings for cell in cells for spellings in _SPELLINGS.values())
        return known * (known + len(cells)) if _CONTENT.intersection(cells) else 0

    best = max(itertools.product(range(len(lines)), ",;\t|"), key=known_columns)
    if not known_columns(best):
        raise ConfigError(f"{path} has no line that names its columns.", fix=f"{_NEEDS} For bare lines, name it .txt.")
    return best


def _plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _row(record: Any) -> Row:
    if isinstance(record, str):
        record = {"prompt": record}
    if not isinstance(record, dict):
        raise ValueError(f"not an object. {_NEEDS}")
    if isinstance(record.get("body"), dict):  # a line of a batch file, or of a request log
        record = record | record["body"]
    cells = {_plain(name): value for name, value in record.items() if value is not None and str(value).strip()}
    fields = {name: next((cells[one] for one in ways if one in cells), None) for name, ways in _SPELLINGS.items()}
    messages = _messages(fields["messages"], fields["prompt"])
    prompt_tokens = None if messages else _tokens(fields["prompt_tokens"], "prompt_tokens")
    if not (messages or prompt_tokens):
        raise ValueError(f"no prompt. {_NEEDS}")
    cap = _tokens(fields["max_tokens"], "max_tokens")
    return Row(messages=messages, prompt_tokens=prompt_tokens, max_tokens=cap, at_s=_time(fields))


def _messages(messages: Any, prompt: Any) -> list[dict[str, Any]] | None:
    if messages is None:
        if isinstance(prompt, dict | list):
            raise ValueError("the prompt is not text. Put a conversation under messages.")
        return None if prompt is None else [{"role": "user", "content": str(prompt)}]
    try:
        messages = json.loads(messages) if isinstance(messages, str) else messages
    except (ValueError, RecursionError):
        messages = None
    if not (isinstance(messages, list) and messages and all(isinstance(m, dict) and "role" in m for m in messages)):
        raise ValueError('messages must be a list such as [{"role": "user", "content": "Hello"}].')
    return messages


def _number(value: Any, name: str, thousands: str = ",") -> float:
    text = str(value).strip()
    if isinstance(value, str) and re.fullmatch(rf"[1-9]\d{{0,2}}[{thousands}]\d{{3}}", text):
        raise ValueError(f"{name} is {text!r}, which can be read in two ways. Write it like 1024, or 1.5.")
    try:
        number = float(text.replace(",", ".") if re.fullmatch(r"\d+,\d+", text) else text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} is {text[:40]!r}. Write a plain number, 0 or more.")
    return number


def _tokens(value: Any, name: str) -> int | None:
    if value is None:
        return None
    number = _number(value, name, thousands=",.")
    if number > MOST_TOKENS or not number.is_integer():
        raise ValueError(f"{name} is {value!r}. Write a whole number up to {MOST_TOKENS:,}.")
    return max(1, int(number))  # traces record failed calls with 0


def _time(fields: dict[str, Any]) -> float | None:
    for name, per_s in (("at_s", 1), ("at_ms", 1000)):
        if fields[name] is not None:
            return _number(fields[name], name) / per_s
    if fields["timestamp"] is None:
        return None
    text = str(fields["timestamp"]).strip()
    if re.fullmatch(r"(\d{10}|\d{13})(\.\d*)?", text):  # Unix time
        return float(text) / (1 if float(text) < 1e11 else 1000)
    if re.fullmatch(r"[\d.,]+", text):
        raise ValueError(f"the timestamp {text[:40]} has no unit. Call the column at_s or at_ms.")
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"the timestamp is {text[:40]!r}. Write it like 2026-03-01T09:30:00.250Z.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
