"""Ties a run to Locust's own start, stop and quit."""

import logging
import time
from typing import Any

import gevent
from locust.env import Environment
from locust.runners import LocalRunner, MasterRunner

from inferproof.load.handover import RunSummary
from inferproof.load.swarm.director import Director
from inferproof.load.swarm.hosts import Host
from inferproof.load.swarm.worker import QUIT_GRACE_S
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import InferproofError, SetupError
from inferproof_base.printable import printable


class Master:
    def __init__(self, environment: Environment, runner: LocalRunner | MasterRunner, host: Host) -> None:
        self._environment, self._runner, self._host = environment, runner, host
        self._options: Any = environment.parsed_options
        self._run: gevent.Greenlet | None = None
        self._started_s = 0.0
        self._interrupted = self._stopping = False
        self.director: Director | None = None
        self.summary: RunSummary | None = None  # of the latest run
        for name in ("ready", "report"):
            runner.register_message(f"inferproof-{name}", self._on_message)
        environment.events.test_start.add_listener(self._on_start)
        environment.events.test_stopping.add_listener(self._on_stopping)
        environment.events.spawning_complete.add_listener(self._on_spawned)

    def _on_spawned(self, user_count: int, **_: Any) -> None:
        """The web UI can change the number of users in mid-run."""
        if self.director and user_count and self.director.plan.scenario.users and not self.summary:
            self.director.plan.scenario = self.director.plan.scenario.model_copy(update={"users": user_count})

    def _on_message(self, msg: Any, **_: Any) -> None:
        if self.director and msg.data["run"] == self.director.id:
            handle = self.director.on_report if msg.type == "inferproof-report" else self.director.on_ready
            handle(msg.node_id, msg.data)

    def _on_start(self, **_: Any) -> None:
        """Locust starts its users only when this has returned."""
        self._started_s, self.director, self.summary = time.monotonic(), None, None
        self._stopping = False
        self._environment.process_exit_code = SetupError.exit_status  # until there is a result
        try:
            plan, target = self._host.prepare(self._options)
            self.director = Director(self._runner, plan, target)
            self.director.hand_out(self._options.host or "")
        except (InferproofError, BudgetSpent) as error:
            logging.error("%s", printable(str(error)))
            self.director, self.summary = None, RunSummary(problems=[str(error)])
            self._environment.process_exit_code = getattr(error, "exit_status", SetupError.exit_status)
            if self._options.headless:
                gevent.spawn(self._runner.quit)
            raise gevent.GreenletExit from None  # Locust logs any other exception, and starts the users anyway
        spawner = gevent.getcurrent()
        self._run = gevent.spawn(self._lead, self.director)
        self._run.link(lambda _: self._end_locust_run(spawner))

    def _lead(self, director: Director) -> None:
        follower = gevent.spawn(self._host.follow, director)
        try:
            director.run()
        finally:
            follower.kill()
            requests, tokens = director.spent
            self.summary = RunSummary(
                result=director.result(), spent_requests=requests, spent_tokens=tokens, problems=director.problems
            )
            self._environment.process_exit_code = self._host.conclude(self.summary, interrupted=self._interrupted)

    def _end_locust_run(self, spawner: gevent.Greenlet) -> None:
        if self._interrupted or self._stopping:
            return
        spawner.kill()
        if self._options.headless:
            self._runner.quit()
        else:
            self._runner.stop()

    def _on_stopping(self, **_: Any) -> None:
        self._stopping = True
        if self.director and self._run and not self._run.ready():
            # Locust's clock began before the set-up calls, so its run time is up a little before ours.
            run_time = self._options.run_time
            if not (run_time and time.monotonic() - self._started_s > run_time - 0.5):
                self.director.stop(QUIT_GRACE_S)
            if self.director.has_workers:  # else this is the greenlet that would receive their reports
                self._run.join()

    def quit(self) -> None:
        if self.director and self._run and not self._run.ready():
            self._interrupted = True
            self.director.stop(QUIT_GRACE_S)
            self._run.join(QUIT_GRACE_S + 10)
            self._run.kill()
        elif self._started_s and not self.summary:
            logging.error("Locust ended during the set-up calls, before any load. If its time ran out, raise it.")
