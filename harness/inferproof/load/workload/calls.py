"""Which call a worker sends next. The calls of a session go in order, each after the reply to the one before."""

import heapq
import itertools
import math
import random
import time
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import replace

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.prompt import Json
from inferproof.load.workload.composing import Call, Composer, Session
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.prompt_file import PromptFile
from inferproof.load.workload.row import Row
from inferproof_base.errors import ConfigError

MOST_IDLE_SESSIONS = 2_000  # whose history is kept for a later row of the file
_MOST_HELD_ROWS = 2_000  # read ahead of their turn, to find a row that can go now
_SMALL_FILE_TOKENS, _SMALL_FILE_CALLS = 1_000_000, 1_000
_MADE_UP = Row()


class CallSource:
    """A worker takes every row of its sessions, and its share of the other rows."""

    def __init__(self, plan: Plan, extra_body: Json, worker: int = 0, workers: int = 1) -> None:
        self._plan, self._mix = plan, plan.scenario.calls
        self._rng = random.Random(f"{plan.seed} {worker}")
        self._composer = Composer(plan, extra_body, self._rng)
        self._weights = [calls.weight if kind < plan.drawn_kinds else 0 for kind, calls in enumerate(self._mix)]
        self._waiting: list[tuple[float, int, Call]] = []
        self._prepared: deque[Call] = deque()
        self._order = itertools.count()
        self._busy: dict[object, Session] = {}
        self._idle: OrderedDict[object, Session] = OrderedDict()
        self._unsent = 0  # calls and rows that have been taken up, and not begun
        self._rows = self._share(plan.file, worker, workers) if plan.file else itertools.repeat(_MADE_UP)
        self._upcoming: Row | None = next(self._rows, None)

    def _share(self, file: PromptFile, worker: int, workers: int) -> Iterator[Row]:
        small = file.calls <= _SMALL_FILE_CALLS and file.input_tokens <= _SMALL_FILE_TOKENS
        kept = list(file.rows()) if small else None

        def in_rounds() -> Iterator[Row]:
            for number in [0] if self._plan.replays_trace else itertools.count():
                row = None
                for row in kept or file.rows():
                    yield replace(row, round=number) if number else row
                if row is None:
                    raise ConfigError(f"{file.path} was emptied during the load.")

        for number, row in enumerate(itertools.islice(in_rounds(), self._plan.scenario.requests)):
            place = number if row.session is None else zlib.crc32(row.session.encode(errors="replace")) + row.round
            if place % workers == worker:
                yield row

    @property
    def finished(self) -> bool:
        """Every row that was to be sent has been."""
        return self._upcoming is None and not self._unsent

    def trace_times(self) -> Iterator[float]:
        """When each row is due. A row that `due` has not taken by the next is passed over."""
        while (row := self._upcoming) is not None:
            yield row.at_s or 0.0
            if self._upcoming is row:
                self._upcoming = next(self._rows, None)

    def due(self) -> Call | None:
        """The call for the next row; None where that must wait for its session, and comes from `waiting`."""
        if (row := self._upcoming) is None:
            return None
        self._upcoming, self._unsent = next(self._rows, None), self._unsent + 1
        if row.session is None:
            kind = self._kind_for(row)
            turns = 0 if row.body else self._mix[kind].turns - 1
            return self._composer.compose(kind, row, Session(kind, turns_left=turns) if turns else None)
        key = row.round, row.session
        if key in self._busy:
            self._busy[key].rows.append(row)
            return None
        self._busy[key] = self._idle.pop(key) if key in self._idle else Session(self._kind_for(row), key)
        call = self._turn(self._busy[key], row)
        if call.ready_s <= time.monotonic():
            return call
        self.put_back(call)
        return None

    def next(self) -> Call | None:
        """A call that can go now, if there is one. A session that awaits its next turn goes before a new one."""
        call = self.waiting(time.monotonic()) if self._waiting else None
        if call is None and self._prepared:
            return self._prepared.popleft()
        while call is None and self._upcoming is not None and not (self._plan.file and self._holds_enough):
            call = self.due()
        return call

    @property
    def prepared(self) -> int:
        return len(self._prepared)

    def prepare(self) -> None:
        """Make up a call ahead of its turn. Several at once cost less each."""
        if not self._plan.file and (call := self.due()):
            _ = call.request.prompt
            self._prepared.append(call)

    @property
    def _holds_enough(self) -> bool:
        return self._unsent >= _MOST_HELD_ROWS + (self._plan.scenario.users or 0)

    def waiting(self, by_s: float = math.inf) -> Call | None:
        return heapq.heappop(self._waiting)[2] if self._waiting and self._waiting[0][0] <= by_s else None

    def put_back(self, call: Call) -> None:
        heapq.heappush(self._waiting, (call.ready_s, next(self._order), call))

    def begun(self) -> None:
        self._unsent -= 1

    def answered(self, call: Call, exchange: Exchange | None, *, failed: bool) -> None:
        """A failure ends a made-up session. A file's goes on, so that each of its rows is sent."""
        if (session := call.session) is None:
            return
        choice = exchange.reply.choices[0] if exchange and exchange.reply.choices else None
        session.reply, session.tool_calls = (choice.text, choice.tool_calls) if choice else ("", [])
        session.interrupted = exchange is None or exchange.ending is not Ending.COMPLETE
        session.answered_s = exchange.started_s + exchange.ended_s if exchange else time.monotonic()
        if session.rows:
            self.put_back(self._turn(session, session.rows.popleft()))
        elif session.turns_left and not failed and (row := self._composer.next_row(session)):
            session.turns_left, self._unsent = session.turns_left - 1, self._unsent + 1
            self.put_back(self._turn(session, row))
        elif self._busy.pop(session.key, None) and not call.row.last:
            if not call.row.continues:
                session.history, session.written = [], []
            self._idle[session.key] = session
            if len(self._idle) > MOST_IDLE_SESSIONS:
                self._idle.popitem(last=False)

    def _turn(self, session: Session, row: Row) -> Call:
        ready_s = 0.0 if session.answered_s is None else session.answered_s + row.pause_s
        return self._composer.compose(self._kind_for(row) if row.route else session.kind, row, session, ready_s)

    def _kind_for(self, row: Row) -> int:
        if row.route is None:
            return self._rng.choices(range(len(self._mix)), self._weights)[0] if len(self._mix) > 1 else 0
        for kind, calls in enumerate(self._mix):
            if calls.route == row.route:
                return kind
        raise ConfigError(
            f"The row on line {row.line} is for the {row.route} route, and none of the rows that were checked is.",
            fix="Move one such row to the top of the file.",
        )
