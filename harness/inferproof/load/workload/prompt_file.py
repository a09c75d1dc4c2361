"""The user's own prompts or trace. It is checked before the load, and read again as the load goes."""

import base64
import codecs
import heapq
import io
import itertools
import math
import zlib
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import BaseModel

from inferproof.api.routes import CAP_FIELDS
from inferproof.api.values import as_int, as_str
from inferproof.load.workload.file_types import read_cells
from inferproof.load.workload.formats import PROMPT_COLUMNS, READERS, format_of
from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Row
from inferproof.load.workload.scenario import EMBEDDINGS
from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest

CHECKED_ROWS = 200_000  # a longer file would hold up the start; a bad row after these ends the load
MAX_CARRIED_BYTES = 64 << 20
_TELLING_RECORDS = 100
_MOST_UNUSED = 20
_MOST_CHAINS = 20_000  # the latest rows, which a later one may name as its parent


class PromptFile(BaseModel):
    """Where the file is, and what its first `CHECKED_ROWS` rows hold."""

    path: Path
    format: str
    block_tokens: int | None = None
    carried: str | None = None  # the file itself, for a worker that cannot open it

    calls: int = 0
    checked_whole: bool = True
    first_s: float | None = None  # None without times
    span_s: float = 0.0
    disorder_s: float = 0.0  # the most that a row's time lies before that of a row above it
    input_tokens: float = 0.0  # in all; estimated for text
    capped_calls: int = 0
    output_tokens: int = 0  # of the calls that have a cap
    made_up: bool = False
    own_text: bool = False
    has_blocks: bool = False
    has_sessions: bool = False
    routes: list[str | None] = []  # that the rows name; None stands for those that name none
    models: list[str] = []  # that whole requests name
    embedding_model: str | None = None
    uncapped_requests: int = 0
    passed_over: int = 0
    unused: list[str] = []

    def carry(self) -> None:
        """Put the file into the plan, if it is small enough."""
        with self._open() as file:
            data = file.read(MAX_CARRIED_BYTES + 1)
        if len(data) <= MAX_CARRIED_BYTES:
            self.carried = base64.b64encode(zlib.compress(data, 1)).decode()

    def rows(self) -> Iterator[Row]:
        """In order of time, from 0. Only as many rows are held as it takes to put them in that order."""
        rows = (row for _, rows in self._read() for row in rows)
        return _chained(self._in_order(rows))

    def _in_order(self, rows: Iterator[Row]) -> Iterator[Row]:
        if self.first_s is None:
            yield from rows
            return
        held: list[tuple[float, int, Row]] = []
        at_s = latest_s = given_s = 0.0
        for number, row in enumerate(itertools.chain(rows, [None])):
            if row is None:
                latest_s = math.inf
            else:
                at_s = at_s if row.at_s is None else row.at_s - self.first_s  # a later turn may have no time
                latest_s = max(latest_s, at_s)
                heapq.heappush(held, (at_s, number, row))
            while held and held[0][0] <= latest_s - self.disorder_s:
                due_s, _, due = heapq.heappop(held)
                due.at_s = given_s = max(given_s, due_s)
                yield due

    def _open(self) -> io.BufferedReader:
        if self.carried is not None:
            return io.BufferedReader(io.BytesIO(zlib.decompress(base64.b64decode(self.carried))))
        try:
            return self.path.open("rb")
        except OSError as error:
            raise ConfigError(f"Cannot read {self.path}: {error.strerror}.", fix="Check the path.") from None

    def _records(self) -> Iterator[Record]:
        with self._open() as file:
            wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            line = 0
            try:
                text = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig")
                for line, cells in read_cells(self.path, text, PROMPT_COLUMNS):
                    yield Record(cells, line)
            except UnicodeError:
                raise ConfigError(f"{self.path} is not UTF-8 text.", fix="Unpack it, or save it as UTF-8.") from None
            except ValueError as error:
                raise ConfigError(f"{self.path}, line {line}: {error}") from None

    def _read(self) -> Iterator[tuple[Record, list[Row]]]:
        read = READERS[self.format]
        for number, record in enumerate(self._records()):
            try:
                rows = read(record)
                for row in rows:
                    self._complete(row, record, number)
            except ValueError as error:
                raise ConfigError(f"{self.path}, line {record.line}: {error}") from None
            yield record, rows

    def _complete(self, row: Row, record: Record, number: int) -> None:
        if not (row.messages or row.body) and row.prompt_tokens is None:
            columns = ", ".join(name[:40] for name in itertools.islice(record.cells, 10)) or "none"
            raise ValueError(
                f"no prompt, in the {self.format} format. Its columns are: {columns}. Give each row a prompt, "
                f"messages or prompt_tokens, or name the file's format with --prompts-format: {', '.join(READERS)}."
            )
        row.max_tokens = None if row.max_tokens is None else max(row.max_tokens, 1)  # traces give 0 to a failed call
        row.line, row.block_tokens = record.line, self.block_tokens or row.block_tokens
        row.session = f"\0{number}" if row.session == "" else row.session
        if len(row.blocks) > (row.prompt_tokens or 0) // row.block_tokens + 1:
            raise ValueError(
                f"{len(row.blocks):,} hash_ids are too many for {row.prompt_tokens:,} tokens in blocks of "
                f"{row.block_tokens}. Set block_tokens in the scenario, or for 16 add --prompts-format vllm."
            )

    def _tell_format(self) -> str:
        records = list(itertools.islice(self._records(), _TELLING_RECORDS))
        return format_of(self.path, records) if records else self.format

    def _survey(self) -> None:
        earliest_s, latest_s, timed = math.inf, -math.inf, set[bool]()
        unused: dict[str, None] = {}
        counts: Counter[str] = Counter()
        for record, rows in self._read():
            if counts["calls"] >= CHECKED_ROWS:
                self.checked_whole = False
                break
            counts["passed_over"] += not rows
            if len(unused) < _MOST_UNUSED:
                unused |= dict.fromkeys(record.unused())
            for row in rows:
                if row.at_s is not None:
                    earliest_s, latest_s = min(earliest_s, row.at_s), max(latest_s, row.at_s)
                    if latest_s - row.at_s > self.disorder_s:
                        self.disorder_s = latest_s - row.at_s
                if not counts["calls"] or row.at_s is not None or row.session is None:  # a later turn needs none
                    timed.add(row.at_s is not None)
                if len(timed) > 1:
                    problem = "some rows have a time and others do not. Give all a time, or none."
                    raise ConfigError(f"{self.path}, line {row.line}: {problem}")
                self._count(row, counts)
        for name, count in counts.items():
            setattr(self, name, type(getattr(self, name))(count))
        self.unused = [name[:60] for name in list(unused)[:_MOST_UNUSED]]
        if True in timed:
            self.first_s, self.span_s = earliest_s, latest_s - earliest_s

    def _count(self, row: Row, counts: Counter[str]) -> None:
        """`counts` are this file's fields, by name."""
        cap = row.max_tokens
        if row.route not in self.routes:
            self.routes.append(row.route)
        if row.body:
            model = as_str(row.body.get("model"))[:200]
            if model and model not in self.models and len(self.models) < _MOST_UNUSED:
                self.models.append(model)
            if row.route == EMBEDDINGS:
                self.embedding_model, cap = self.embedding_model or model, 0
            else:
                cap = next(filter(None, (as_int(row.body.get(name)) for name in CAP_FIELDS)), cap)
                counts["uncapped_requests"] += cap is None
        counts["calls"] += 1
        counts["input_tokens"] += row.estimated_tokens
        counts["capped_calls"] += cap is not None
        counts["output_tokens"] += cap or 0
        counts["own_text" if row.prompt_tokens is None else "made_up"] += 1
        counts["has_blocks"] += bool(row.blocks)
        counts["has_sessions"] += row.session is not None

    def notes(self, models: Collection[str], cap: int) -> list[str]:
        """`models` and `cap` are the load's own."""
        name, others = self.path.name, [model for model in self.models if model not in models]
        notes = {
            f"{name} was read in the {self.format} format.": self.format != "inferproof",
            f"These columns of {name} are not used: {', '.join(self.unused)}.": self.unused,
            f"Rows of {name} that hold a failed call or none are left out: {self.passed_over:,}.": self.passed_over,
            f"Requests for {', '.join(others)} were sent to {' or '.join(sorted(models))}.": others,
            f"{self.uncapped_requests:,} requests state no max_tokens, and were given {cap:,}: "
            "--max-tokens changes that.": self.uncapped_requests,
        }
        return [note for note, applies in notes.items() if applies]


def _chained(rows: Iterator[Row]) -> Iterator[Row]:
    """Rows that name their parent join its session."""
    sessions: OrderedDict[str | None, str] = OrderedDict()
    for row in rows:
        if row.name is not None:
            row.session = sessions[row.name] = sessions.get(row.parent, row.name)
            if len(sessions) > _MOST_CHAINS:
                sessions.popitem(last=False)
        yield row


def check_file(path: Path, format: str | None = None, block_tokens: int | None = None) -> PromptFile:
    format = format and format.strip().lower().replace("_", "-")
    if format and format not in READERS:
        raise ConfigError(
            "There is no prompts format of this name.", got=repr(format), fix=suggest(format, list(READERS))
        )
    file = PromptFile(path=path.absolute(), format=format or "inferproof", block_tokens=block_tokens)
    if not path.is_file():  # a pipe can be read only once
        file.carry()
        if file.carried is None:
            raise ConfigError(f"{path} is a pipe with over {MAX_CARRIED_BYTES:,} bytes.", fix="Save it as a file.")
    file.format = format or file._tell_format()
    file._survey()
    if not file.calls:
        raise ConfigError(f"{path} holds no prompt.", fix="Give each row a prompt, messages or prompt_tokens.")
    return file
