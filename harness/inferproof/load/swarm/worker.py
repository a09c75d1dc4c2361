"""A Locust worker's side: it takes a plan, runs its share, and reports every call to the master."""

import gc
import logging
from collections.abc import Callable
from typing import Any

import gevent
from gevent.pool import Group
from locust.runners import LocalRunner, WorkerRunner

from inferproof.load.sending.generator import Generator
from inferproof.load.workload.plan import Plan
from inferproof.target import Target
from inferproof_base.errors import InferproofError

_REPORT_S = 0.1
_YOUNG_OBJECTS = 20_000  # a parsed reply makes thousands, which free themselves
QUIT_GRACE_S = 2.0


class Worker:
    def __init__(
        self,
        runner: LocalRunner | WorkerRunner,
        find_target: Callable[[str], Target],
        on_spend: Callable[[int, int], object] | None = None,
    ) -> None:
        self._runner, self._find_target, self._on_spend = runner, find_target, on_spend
        self._run_id = ""
        self._greenlets = Group()
        self._phase: gevent.Greenlet | None = None
        self.generator: Generator | None = None
        for name, handler in (("plan", self._on_plan), ("go", self._on_go), ("stop", self._on_stop)):
            runner.register_message(f"inferproof-{name}", lambda msg, handler=handler, **_: handler(msg.data))

    def _send(self, name: str, **data: Any) -> None:
        self._runner.send_message(f"inferproof-{name}", data | {"run": self._run_id})

    def _on_plan(self, data: dict[str, Any]) -> None:
        if data["run"] == self._run_id:  # the master asks again until it has an answer
            return
        self._close()
        self._run_id = data["run"]
        try:
            plan, target = Plan.model_validate_json(data["plan"]), self._find_target(data["target"])
            target.base_url = plan.base_url
            self.generator = Generator(plan, target, data["index"], data["count"], self._on_spend)
        except InferproofError as error:
            logging.error("%s", error)
            self._send("ready", problem=str(error))
            return
        gc.freeze()  # a full collection of all that is loaded would stall every stream
        gc.set_threshold(_YOUNG_OBJECTS)
        self._send("ready", problem=None)

    def _on_go(self, phase: Any) -> None:
        if generator := self.generator:
            self._phase = self._greenlets.spawn(generator.run, phase)
            self._greenlets.spawn(self._report, generator, self._phase)

    def _report(self, generator: Generator, phase: gevent.Greenlet) -> None:
        while True:
            last = phase.ready()
            self._send("report", report=generator.report())
            if last:
                return
            phase.join(_REPORT_S)

    def _on_stop(self, data: dict[str, float]) -> None:
        if self.generator:
            self._greenlets.spawn(self.generator.stop, data["grace_s"])

    def quit(self) -> None:
        """Report what is in flight before the process ends."""
        self._on_stop({"grace_s": QUIT_GRACE_S})
        self._greenlets.join(QUIT_GRACE_S + 5)

    def _close(self) -> None:
        if self.generator:
            self.generator.stop(0)
            self._greenlets.kill()
            self.generator.close()
            self.generator = None
            gc.unfreeze()
            gc.collect()
