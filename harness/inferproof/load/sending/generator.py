"""One worker's share of the load: its users or arrivals, within its share of the limits."""

import itertools
import math
import random
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import gevent
from gevent.event import Event
from gevent.pool import Group
from gevent.queue import JoinableQueue

from inferproof.api.exchange import Ending, Exchange
from inferproof.load.messages import LoadPhase, Reason, WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.sending.poll_batching import PollBatcher
from inferproof.load.sending.reader import Reader, give_way
from inferproof.load.sending.skimming import Skimming
from inferproof.load.sending.transport import OutOfSockets, Transport
from inferproof.load.workload.arrivals import arrival_times
from inferproof.load.workload.calls import CallSource
from inferproof.load.workload.composing import Call
from inferproof.load.workload.plan import Plan
from inferproof.target import Target
from inferproof.wire.budget import Budget, BudgetSpent
from inferproof.wire.retry_after import retry_after_s
from inferproof_base.errors import InferproofError

_TIMER_GRAIN_S = 0.001
_LAG_TICK_S = 0.02
_LATEST_S = 5.0  # an arrival that is later than this is given up
_LONGEST_BURST = 16  # overdue arrivals begun between two polls of the sockets
_MOST_UNREAD, _LONGEST_UNREAD_S = 1024, 0.25
_FEW_CALLS = 32  # in flight: their replies are read as they end
_FULL_BATCH = 64  # of replies: settling and freeing more at once would hold up the sockets
_PAUSE_AFTER_FAILURE_S, _LONGEST_PAUSE_S = 0.05, 1.0


class _Ended(NamedTuple):
    call: Call
    reserved: int
    exchange: Exchange
    read: Event | None  # for a session, which goes on from the reply


class Generator:
    def __init__(
        self, plan: Plan, target: Target, index: int, count: int, on_spend: Callable[[int, int], object] | None = None
    ) -> None:
        self._on_spend = on_spend
        self._plan, self._index, self._count = plan, index, count
        self._source = CallSource(plan, target.profile.extra_body, index, count)
        self._skimming = Skimming(plan.scenario.objectives.stall_ms, lambda: len(self._flying))
        if all(one.ignore_eos for one in plan.calibrations):
            self._skimming.learn(plan.setup[-1:])  # it shows how many chunks a token takes
        self._transport = Transport(target, plan.timeout_s, self._skimming)
        self._budget = Budget(self._share(plan.max_tokens), self._share(plan.max_requests), plan.excess)
        rows_alone = plan.file and all(calls.turns == 1 for calls in plan.scenario.calls)  # the source counts those
        self._calls_left = self._share(None if rows_alone else plan.scenario.requests)
        self._reader = Reader(plan, target, self._skimming)
        self._rng = random.Random(f"{plan.seed} users {index}")
        self._origin_s = self._first_cpu_s = 0.0
        self._calls, self._chores = Group(), Group()
        self._unread = JoinableQueue(_MOST_UNREAD)
        self._read_now, self._reading = Event(), False
        self._flying: dict[int, float] = {}  # when each call began
        self._outcomes: list[Outcome] = []
        self._lags_ms: list[float] = []
        self._users = self._unsent = self._finished = self._reported_findings = 0
        self._deadline_s = math.inf
        self._begun, self._closed = Event(), Event()
        self._closed_s: float | None = None
        self._reason: Reason | None = None
        gaps_s = [calibration.itl_s for calibration in plan.calibrations if calibration.itl_s]
        self._batcher = PollBatcher(min(gaps_s, default=0.0), self._waiting_streams)
        self._problem: str | None = None
        self.news = Event()  # set when a report should not wait

    def _share(self, total: int | None) -> int:
        return sys.maxsize if total is None else len(range(self._index, total, self._count))

    def _waiting_streams(self) -> int:
        return 0 if self._transport.opening or self._reading else len(self._flying)

    def run(self, phase: LoadPhase) -> None:
        began_s, duration_s = time.monotonic(), phase["duration_s"]
        if not self._begun.is_set():
            self._origin_s, self._first_cpu_s = began_s, time.process_time()
            self._chores.spawn(self._read_replies)
            self._chores.spawn(self._measure_lag)
        if self._reason in (None, "duration"):
            self._closed.clear()
            self._closed_s = self._reason = None
        self._deadline_s = began_s + (duration_s or math.inf)
        self._begun.set()
        try:
            self._send_arrivals(phase, began_s)
        except InferproofError as error:  # a bad row, far down a long file
            self._fail(error)
        if self._source.finished:
            self._close("requests")
        users = phase["users"] or 0
        for place in range(self._index, users, self._count):
            self._calls.spawn(self._call_in_turn, place / users, Event())
        self._closed.wait(duration_s and max(self._deadline_s - time.monotonic(), 0))
        self._close("duration")
        self._calls.join()
        self._unread.join()
        self._finished = phase["number"]
        self.news.set()

    def _send_arrivals(self, phase: LoadPhase, began_s: float) -> None:
        duration_s, source = phase["duration_s"], self._source
        if self._plan.replays_trace:
            times = itertools.takewhile(lambda at_s: at_s < (duration_s or math.inf), source.trace_times())
            self._arrive(began_s, times, source.due)
        elif phase["rate"]:
            rng = random.Random(f"{self._plan.seed} arrivals {phase['number']}")
            arrivals = arrival_times(self._plan.scenario, phase["rate"], duration_s, rng)
            self._arrive(began_s, itertools.islice(arrivals, self._index, None, self._count), source.next)

    def stop(self, grace_s: float) -> None:
        """Send no more, and abandon what is still in flight after the grace."""
        self._close("stop")
        self._calls.join(grace_s)
        self._calls.kill()

    def _close(self, reason: Reason) -> None:
        if not self._closed.is_set():
            self._reason, self._closed_s = reason, time.monotonic() - self._origin_s
            self._closed.set()

    def _fail(self, error: Exception) -> None:
        known = isinstance(error, InferproofError)
        self._problem = self._problem or (str(error) if known else f"A bug in inferproof: {error!r}.")
        self._close("stop")

    def _arrive(self, began_s: float, times: Iterable[float], take: Callable[[], Call | None]) -> None:
        for number, at_s in enumerate(times):
            due_s = began_s + at_s
            # Timers fire up to a grain late. A call that leaves early is timed from when it left.
            self._batcher.due_s = due_s - _TIMER_GRAIN_S
            if (wait_s := self._batcher.due_s - time.monotonic()) > 0:
                self._closed.wait(wait_s)
            elif number % _LONGEST_BURST == 0:
                give_way()
            late_s = time.monotonic() - due_s
            if self._closed.is_set():
                return
            self._lags_ms += [late_s * 1000] if late_s > _LAG_TICK_S else []
            if late_s > _LATEST_S:
                self._unsent += 1
            elif call := take():
                self._begin_call(call, due_s)
            elif self._source.finished:
                return
            else:
                self._follow_trace()

    def _follow_trace(self) -> None:
        """A row that had to wait for its session goes as soon as it may."""
        if self._plan.replays_trace and (call := self._source.waiting()):
            self._calls.spawn(self._begin_when_ready, call)

    def _begin_when_ready(self, call: Call) -> None:
        if not self._closed.wait(max(call.ready_s - time.monotonic(), 0)):
            self._begin_call(call, None)

    def be_a_user(self) -> None:
        """One closed-loop user, until the load ends. Killing it leaves its call to finish."""
        self._begun.wait()
        if users := self._plan.scenario.users:
            place, self._users = self._users * self._count + self._index, self._users + 1
            dismissed = Event()
            try:
                self._calls.spawn(self._call_in_turn, place % users / users, dismissed).get()
            finally:
                dismissed.set()

    def _call_in_turn(self, stagger_share: float, dismissed: Event) -> None:
        """A user stays with its session until that ends."""
        think_s, source, call = self._plan.scenario.think_s, self._source, None
        self._closed.wait(stagger_share * self._plan.stagger_s)
        try:
            while not (self._closed.is_set() or dismissed.is_set()) and time.monotonic() < self._deadline_s:
                call, taken = None, call or source.next()
                if taken and (reserved := self._reserve(taken)) is not None:
                    pause_s = self._send(taken, reserved, None)
                else:
                    pause_s = _PAUSE_AFTER_FAILURE_S
                pause_s = pause_s or (think_s and think_s * self._rng.uniform(0.5, 1.5))
                if taken and taken.session and (call := source.waiting()):
                    pause_s = max(pause_s, call.ready_s - time.monotonic())
                if pause_s:
                    self._closed.wait(pause_s)
        except InferproofError as error:
            self._fail(error)
        finally:
            if call:
                source.put_back(call)

    def _begin_call(self, call: Call, due_s: float | None) -> None:
        if (reserved := self._reserve(call)) is not None:
            self._calls.spawn(self._send, call, reserved, due_s)

    def _reserve(self, call: Call) -> int | None:
        """Count the call, and give the tokens that are set aside for it; None where the limits allow no more."""
        if self._calls_left <= 0:
            self._close("requests")
            return None
        reserved = self._budget.worst_case(call.request)
        try:
            self._budget.reserve(reserved)
        except BudgetSpent:
            # Waiting for what the calls in flight give back would measure a lighter load than was asked for.
            self._close("budget")
            return None
        self._note_spend()
        self._calls_left -= 1
        self._source.begun()
        if not self._calls_left or self._source.finished:
            self._close("requests")
        return reserved

    def _note_spend(self) -> None:
        if self._on_spend:
            self._on_spend(self._budget.requests, self._budget.committed_tokens)

    def _send(self, call: Call, reserved: int, due_s: float | None) -> float:
        """Gives the time that a user should wait before its next call."""
        self._flying[id(call)] = time.monotonic() - self._origin_s
        paid = self._budget.output_allowance(call.request)

        def may_go_on(tokens: int) -> int:
            """A stream that ignores its cap is left when the budget can pay for no more of it."""
            nonlocal paid, reserved
            if tokens > paid and self._budget.extend(more := 2 * tokens - paid):
                paid, reserved = paid + more, reserved + more
            elif tokens > paid:
                self._close("budget")
            return paid

        try:
            exchange = self._transport.send(call.request, due_s, may_go_on)
        except OutOfSockets:
            self._unsent += 1
            self._budget.settle(None, reserved)
            self._budget.add(-1, -reserved)
            self._note_spend()
            self._source.answered(call, None, failed=True)
            self._follow_trace()
            return _PAUSE_AFTER_FAILURE_S
        except Exception as error:
            self._fail(error)
            return 0.0
        finally:
            del self._flying[id(call)]
        read = Event() if call.session else None
        self._unread.put(_Ended(call, reserved, exchange, read))
        flying = len(self._flying)
        enough = self._unread.qsize() > min((flying - _FEW_CALLS) / 2, _FULL_BATCH)
        # A reply that waits to be read keeps its reservation, which must not end the load.
        if read or enough or self._budget.tokens_left < reserved * flying:
            self._read_now.set()
        if read:
            read.wait()
        if exchange.accepted and exchange.ending in (Ending.COMPLETE, Ending.LEFT):
            return 0.0
        return min(max(retry_after_s(exchange) or 0, _PAUSE_AFTER_FAILURE_S), _LONGEST_PAUSE_S)

    def _read_replies(self) -> None:
        while True:
            self._read_now.wait(_LONGEST_UNREAD_S)
            self._read_now.clear()
            batch: list[_Ended] = [self._unread.get() for _ in range(self._unread.qsize())]
            self._reading = True
            try:
                self._read(batch)
            except Exception as error:
                self._fail(error)
            self._reading = False
            for ended in batch:
                self._unread.task_done()
                if ended.read:
                    ended.read.set()

    def _read(self, batch: list[_Ended]) -> None:
        results = self._reader.read([(ended.call, ended.exchange) for ended in batch], self._origin_s)
        for ended, (exchange, outcome) in zip(batch, results, strict=True):
            self._budget.settle(exchange, ended.reserved)
            if not outcome.unfinished or exchange.sent_s is not None:
                self._outcomes.append(outcome)
        self._note_spend()
        self._skimming.learn(outcome for _, outcome in results)
        for ended, (exchange, outcome) in zip(batch, results, strict=True):
            if ended.call.session:
                self._source.answered(ended.call, exchange, failed=outcome.cause is not None or outcome.unfinished)
                self._follow_trace()
        if batch and len(self._flying) > _FEW_CALLS:
            self._reader.in_slices(lambda _: self._source.prepare(), range(self._source.prepared, len(batch) * 3 // 2))

    def _measure_lag(self) -> None:
        while True:
            due_s = time.monotonic() + _LAG_TICK_S
            gevent.sleep(_LAG_TICK_S)
            late_s = max(time.monotonic() - due_s, 0)
            # A stall counts once for each tick that it swallowed.
            self._lags_ms += [(late_s - tick * _LAG_TICK_S) * 1000 for tick in range(int(late_s / _LAG_TICK_S) + 1)]

    def report(self) -> WorkerReport:
        report = WorkerReport(
            outcomes=self._outcomes,
            lags_ms=self._lags_ms,
            at_s=time.monotonic() - self._origin_s,
            origin_s=self._origin_s,
            in_flight=len(self._flying),
            oldest_s=next(iter(self._flying.values()), None),
            users=self._users,
            cpu_s=time.process_time() - self._first_cpu_s,
            spent_requests=self._budget.requests,
            spent_tokens=self._budget.tokens,
            unsent=self._unsent,
            resent=self._transport.resent,
            skimmed=self._skimming.skimmed,
            closed_s=self._closed_s,
            reason=self._reason,
            finished=self._finished,
            problem=self._problem,
        )
        self._outcomes, self._lags_ms = [], []
        findings = sum(bool(score.broken) for score in self._reader.tally.scores.values())
        if self.news.is_set() or findings > self._reported_findings:
            self.news.clear()
            self._reported_findings, report["checks"] = findings, self._reader.checks()
        return report

    def close(self) -> None:
        self._chores.kill()
        self._batcher.close()
        self._transport.close()
