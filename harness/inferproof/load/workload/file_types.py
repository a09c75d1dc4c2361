"""The records of a JSON Lines, JSON, CSV or text file, one at a time."""

import csv
import itertools
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TextIO

from inferproof.load.workload.records import plain
from inferproof_base.errors import ConfigError

MAX_RECORD_CHARACTERS = 256 << 20  # a HAR file is one record
_READ_CHARACTERS = 1 << 16
_TITLE_LINES = 10
_SUM_LABELS = ("total", "totals", "grandtotal", "subtotal", "sum")
_FENCE = r"```\w*"  # around a file that was copied from a chat or a page
_BETWEEN_VALUES, _BETWEEN_ITEMS = re.compile(rf"(?:\s+|{_FENCE})*"), re.compile(r"[\s,]*")
_ONE_CHAT = re.compile(r'\[\s*\{\s*"(role|content)"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"(role|content)"')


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
