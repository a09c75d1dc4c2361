"""Ties a run to Locust's own start, stop and quit."""

import logging
import time
from typing import Any

import gevent
from gevent.event import Event
from gevent.pool import Group
from locust.env import Environment
from locust.runners import STATE_STOPPED, LocalRunner, MasterRunner

from inferproof.load.handover import RunSummary
from inferproof.load.swarm.director import Director
from inferproof.load.swarm.hosts import Host
from inferproof.load.swarm.worker import QUIT_GRACE_S
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import InferproofError, SetupError
from inferproof_base.printable import printable

_REJOIN_S = 10.0


class Master:
    def __init__(self, environment: Environment, runner: LocalRunner | MasterRunner, host: Host) -> None:
        self._environment, self._runner, self._host = environment, runner, host
        self._options: Any = environment.parsed_options
        self._run: gevent.Greenlet | None = None
        self._started_s = 0.0
        self._interrupted = self._stopping = False
        self._spawners = Group()  # Locust's greenlets that make the set-up calls and start the users
        self.idle = Event()  # Locust's own state says "stopped" during the set-up calls
        self.idle.set()
        self.director: Director | None = None
        self.summary: RunSummary | None = None  # of the latest run
        for name in ("ready", "report"):
            runner.register_message(f"inferproof-{name}", self._on_message)
        environment.events.test_start.add_listener(self._on_start)
        environment.events.test_stopping.add_listener(self._on_stopping)

    def start(self, users: int, spawn_rate: float) -> None:
        """Begin a run or, in a closed loop that is running, change its users."""
        if self.running and self.director:
            plan = self.director.plan
            plan.earlier_users.append(plan.scenario.users or 0)
            plan.scenario = plan.scenario.model_copy(update={"users": users})
        self.idle.clear()
        self._spawners.kill()
        self._spawners.spawn(self._runner.start, users, spawn_rate)

    def stop(self) -> None:
        """End the run, also during its set-up calls. `idle` tells when it is over."""
        if self.running and self.director:
            self.director.stop(QUIT_GRACE_S)
        elif not self.summary:
            self._spawners.kill()

    @property
    def running(self) -> bool:
        """From the end of the set-up calls until the result is in."""
        return self._run is not None and not self._run.ready()

    def _on_message(self, msg: Any, **_: Any) -> None:
        if self.director and msg.data["run"] == self.director.id:
            handle = self.director.on_report if msg.type == "inferproof-report" else self.director.on_ready
            handle(msg.node_id, msg.data)

    def _on_start(self, **_: Any) -> None:
        """Locust starts its users only when this has returned."""
        self._started_s, self.director, self.summary = time.monotonic(), None, None
        self._stopping = False
        self._environment.process_exit_code = SetupError.exit_status  # until there is a result
        self.idle.clear()
        self._spawners.add(gevent.getcurrent())
        try:
            plan, target = self._host.prepare(self._options)
            self.director = Director(self._runner, plan, target)
            self.director.hand_out(self._options.host or "")
        except (Exception, BudgetSpent, gevent.GreenletExit) as error:
            self._give_up(error)
            raise gevent.GreenletExit from None  # Locust logs any other exception, and starts the users anyway
        self._run = gevent.spawn(self._lead, self.director)
        self._run.link(lambda _: self._end_locust_run())

    def _give_up(self, error: BaseException) -> None:
        problem = str(error)
        if isinstance(error, gevent.GreenletExit):
            problem = "Locust was stopped during the set-up calls, before any load."
        elif not isinstance(error, InferproofError | BudgetSpent):
            problem = f"A bug in inferproof: {error!r}."
        logging.error("%s", printable(problem))
        self.director, self.summary = None, RunSummary(problems=[problem])
        self._environment.process_exit_code = getattr(error, "exit_status", SetupError.exit_status)
        self.idle.set()
        if self._options.headless and not isinstance(error, gevent.GreenletExit):
            gevent.spawn(self._runner.quit)

    def _lead(self, director: Director) -> None:
        follower = gevent.spawn(self._host.follow, director)
        try:
            director.run()
        finally:
            follower.kill()
            self.summary = director.summary()
            self._environment.process_exit_code = self._host.conclude(self.summary, interrupted=self._interrupted)

    def _end_locust_run(self) -> None:
        if self._interrupted:
            return
        runner, workers = self._runner, self._runner.worker_count
        if not self._stopping:
            self._spawners.kill()
            if self._options.headless:
                runner.quit()
                return
            runner.stop()
        # A worker that stops leaves the master and joins again, and a start in between would do nothing.
        with gevent.Timeout(_REJOIN_S, False):
            while runner.state != STATE_STOPPED or runner.worker_count < workers:
                gevent.sleep(0.05)
        self.idle.set()

    def _on_stopping(self, **_: Any) -> None:
        self._stopping = True
        if self.director and self._run and self.running:
            # Locust's clock began before the set-up calls, so its run time is up a little before ours.
            run_time = self._options.run_time
            if not (run_time and time.monotonic() - self._started_s > run_time - 0.5):
                self.director.stop(QUIT_GRACE_S)
            if self.director.has_workers:  # else this is the greenlet that would receive their reports
                self._run.join()

    def quit(self) -> None:
        if self.director and self._run and self.running:
            self._interrupted = True
            self.director.stop(QUIT_GRACE_S)
            self._run.join(QUIT_GRACE_S + 10)
            self._run.kill()
        elif self._started_s and not self.summary:
            logging.error("Locust ended during the set-up calls, before any load. If its time ran out, raise it.")
