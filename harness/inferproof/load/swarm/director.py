"""The master's side of one run: it hands out the plan, leads the phases, and records what the workers report."""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import gevent
from gevent.event import Event
from locust.runners import STATE_MISSING, LocalRunner, MasterRunner

from inferproof.load.handover import RunSummary
from inferproof.load.messages import LoadPhase, WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.sending.reader import give_way
from inferproof.load.stats.capacity import Search, Step
from inferproof.load.stats.engine_metrics import EngineMetrics
from inferproof.load.stats.record import RunRecord
from inferproof.load.workload.plan import Plan
from inferproof.results.gaps import Gap
from inferproof.results.load import LoadResult
from inferproof.target import Target
from inferproof_base.errors import SetupError

_READY_TIMEOUT_S = 60.0
_ASK_AGAIN_S = 3.0
_OUTCOMES_IN_A_SLICE = 16
_SCRAPE_S = 0.5
_LOCUST_HISTORY = 3600  # points in Locust's own charts, which would grow without end


def _in_slices(outcomes: list[Outcome]) -> Iterator[Outcome]:
    """This process may be a generator too, whose sockets cannot wait for a long report."""
    for start in range(0, len(outcomes), _OUTCOMES_IN_A_SLICE):
        if start:
            give_way()
        yield from outcomes[start : start + _OUTCOMES_IN_A_SLICE]


class Director:
    def __init__(self, runner: LocalRunner | MasterRunner, plan: Plan, target: Target) -> None:
        self._runner, self.plan, self.target = runner, plan, target
        self.id = uuid.uuid4().hex
        self.record = RunRecord(plan, target.profile.prices)
        self.listeners: list[Callable[[list[Outcome], WorkerReport], None]] = []
        self.tells_locust = True  # of each call, for its own table and files
        self.problems: list[str] = []
        self._workers = self._connected()
        self._ready: dict[str, str | None] = {}
        self._news = Event()
        self._stopping = False
        self._phase = LoadPhase(number=0, rate=None, users=None, duration_s=None)
        self._step: Step | None = None
        url = target.profile.metrics_url
        self._search = plan.scenario.capacity and Search(plan, plan.scenario.capacity)
        self._metrics = EngineMetrics(target, url) if url else None
        self._kind_names = plan.kind_names

    def _connected(self) -> list[str]:
        if isinstance(self._runner, LocalRunner):
            return ["local"]
        return sorted(worker.id for worker in self._runner.clients.all if worker.state != STATE_MISSING)

    @property
    def has_workers(self) -> bool:
        return bool(self._connected())

    def hand_out(self, target_name: str) -> None:
        """Each worker finds the target and its key by itself: no secret crosses the network."""
        order = {"run": self.id, "plan": self.plan.model_dump_json(), "target": target_name}
        given_up_s, asked_s = time.monotonic() + _READY_TIMEOUT_S, -_ASK_AGAIN_S
        while len(self._ready) < len(self._workers):
            if time.monotonic() > given_up_s:
                raise SetupError("A worker did not answer.", fix="Start each with the same inferproof and locustfile.")
            if time.monotonic() - asked_s > _ASK_AGAIN_S:
                asked_s = time.monotonic()
                for index, worker in enumerate(self._workers):
                    if worker not in self._ready:
                        share = {"index": index, "count": len(self._workers)}
                        self._runner.send_message("inferproof-plan", order | share, worker)
            else:
                self._await_news()
        if problem := next(filter(None, self._ready.values()), None):
            raise SetupError(f"A worker cannot run the load. {problem}")

    def on_ready(self, worker: str, data: dict[str, Any]) -> None:
        self._ready[worker] = data["problem"]
        self._news.set()

    def on_report(self, worker: str, data: dict[str, Any]) -> None:
        report: WorkerReport = data["report"]
        outcomes = [Outcome(*fields) for fields in report["outcomes"]]
        if self._step:
            self._step.saturation.add(worker, report)
            for outcome in _in_slices(outcomes):
                self._step.add(outcome)
        for outcome in _in_slices(outcomes) if self.tells_locust else ():
            self._tell_locust(outcome)
        self.record.add(worker, report, _in_slices(outcomes))  # last, since it tells that the phase has ended
        del self._runner.stats.history[:-_LOCUST_HISTORY]
        for listener in self.listeners:
            listener(outcomes, report)
        if report["problem"] and report["problem"] not in self.problems:
            self.problems.append(report["problem"])
            self.stop(0)
        self._news.set()

    def _tell_locust(self, outcome: Outcome) -> None:
        """One call is one request, timed to its last byte. The master logs it, so that none is lost with a worker."""
        if not (outcome.unfinished or outcome.cancelled):
            self._runner.environment.events.request.fire(
                request_type="POST",
                name=self._kind_names[outcome.kind],
                response_time=round((outcome.ended_s - outcome.started_s) * 1000, 1),
                response_length=outcome.reply_bytes,
                exception=outcome.cause and f"{outcome.cause} at {outcome.stage}",
                context={},
            )

    def run(self) -> None:
        """Until the load has ended and every call is accounted for."""
        self._runner.stats.reset_all()  # Locust's rates would count the time of the set-up calls
        if self._metrics:  # its counters, before the first call
            self._metrics.scrape()
        scraper = self._metrics and gevent.spawn(self._scrape, self._metrics)
        try:
            if self._search:
                self._find_capacity(self._search)
            else:
                self._lead(self.plan.scenario.rate, None, self.plan.scenario.duration_s)
        finally:
            if scraper and self._metrics:
                scraper.kill()
                self._metrics.scrape()
                self.record.engine_cache_share = self._metrics.cache_share
                self._metrics.close()

    def _find_capacity(self, search: Search) -> None:
        scenario = self.plan.scenario
        step_s = search.settings.step_s
        while (level := search.next_level()) and not self._stopping:
            if search.steps and scenario.duration_s and (len(search.steps) + 1) * step_s > scenario.duration_s * 1.001:
                return
            self._step = Step(self.plan, search.settings, level, self.record.now_s)
            self._lead(None if self._step.users else level, self._step.users, step_s)
            if any(report["reason"] != "duration" for report in self.record.reports.values()):
                return  # a step that was cut short proves nothing
            search.record(self._step)

    def _lead(self, rate: float | None, users: int | None, duration_s: float | None) -> None:
        self._phase = LoadPhase(number=self._phase["number"] + 1, rate=rate, users=users, duration_s=duration_s)
        self._runner.send_message("inferproof-go", dict(self._phase))
        while waiting := [worker for worker in self._workers if not self._has_finished(worker)]:
            for worker in set(waiting) - set(self._connected()):
                self._workers.remove(worker)
                self.problems.append("A worker was lost, and its last calls with it: the counts are too low.")
            reports = self.record.reports
            idle = self.plan.scenario.users and all(not reports.get(one, {"users": 1})["users"] for one in waiting)
            if idle and len(waiting) < len(self._workers) and not duration_s:  # more workers than users
                self.stop(0)
            self._await_news()

    def _has_finished(self, worker: str) -> bool:
        return worker in self.record.reports and self.record.reports[worker]["finished"] == self._phase["number"]

    def _await_news(self) -> None:
        self._news.wait(0.5)
        self._news.clear()

    def stop(self, grace_s: float) -> None:
        self._stopping = True
        self._runner.send_message("inferproof-stop", {"grace_s": grace_s})

    def _scrape(self, metrics: EngineMetrics) -> None:
        while True:
            gauges = metrics.scrape()
            self.record.timeline.sample(self.record.now_s, gauges)
            gevent.sleep(_SCRAPE_S)

    def status(self) -> str:
        record, counts, phase = self.record, self.record.totals.counts, self._phase
        where = f"{record.now_s:.0f} s" + (f" of {phase['duration_s']:g}" if phase["duration_s"] else "")
        if self._search:
            where = f"step {phase['number']}, {self._search.settings.named(phase['users'] or phase['rate'] or 0)}"
        elif record.reports and all(report["reason"] for report in record.reports.values()):
            where = "waiting for the last calls"
        text = f"Load, {where}: {counts['sent']:,} calls, {counts['failed']:,} failed, {record.in_flight:,} in flight"
        if ttft := record.totals.latencies.get("ttft_ms"):
            text += f"; first token {ttft.at([50])[0]:,.0f} ms, {counts['output_tokens']:,} tokens"
        return text

    def result(self, *, final: bool = True) -> LoadResult:
        result = self.record.result(final=final)
        if self._search:
            result.capacity = self._search.result()
            result.gaps += self._search.gaps
            if final and not (result.gaps or result.capacity.steps):
                result.gaps.append(Gap(cause="The search ended within its first step.", cure="Let it run for longer."))
        if self._metrics:
            result.engine = self._metrics.result()
            if result.engine is None:
                result.notes.append(f"The engine's metrics could not be read: {self._metrics.problem}.")
        return result

    def summary(self) -> RunSummary:
        reports = self.record.reports.values()
        return RunSummary(
            result=self.result(),
            spent_requests=sum(report["spent_requests"] for report in reports),
            spent_tokens=sum(report["spent_tokens"] for report in reports),
            problems=self.problems,
        )
