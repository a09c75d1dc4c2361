"""Who started Locust decides where a run's plan comes from and where its result goes."""

import argparse
import json
import os
from typing import Protocol

import gevent

from inferproof.load.handover import PROFILE_VARIABLE, Handover, RunSummary
from inferproof.load.messages import WorkerReport
from inferproof.load.outcome import Outcome
from inferproof.load.swarm.director import Director
from inferproof.load.workload.plan import Plan
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_base.files import write_text

_FIRST_CHECKPOINT_S = 2.0  # they grow rarer, since each holds up the sending for a moment


def find_target(name: str) -> Target:
    """What Locust's Host names: the target that inferproof was given, or any URL, profile or file."""
    if profile := os.environ.get(PROFILE_VARIABLE):
        given = Target(Profile.model_validate_json(profile))
        if name in ("", given.base_url):
            return given
    if not name:
        raise ConfigError("No target is named.", fix="Give --host: a URL, a profile or its file.")
    return Target.load(name)


class Host(Protocol):
    def prepare(self, options: argparse.Namespace) -> tuple[Plan, Target]: ...

    def follow(self, director: Director) -> None:
        """Runs beside the load."""

    def conclude(self, summary: RunSummary, *, interrupted: bool) -> int:
        """Gives the exit status."""


class HeadlessHost:
    """A headless run for `inferproof load` or `run`, which made the plan and writes the report."""

    def __init__(self, handover: Handover) -> None:
        self._handover = handover

    def prepare(self, options: argparse.Namespace) -> tuple[Plan, Target]:
        return Plan.model_validate_json(self._handover.plan.read_bytes()), find_target("")

    def follow(self, director: Director) -> None:
        handover, stop, checkpoint_s = self._handover, "", _FIRST_CHECKPOINT_S
        director.tells_locust = False
        if handover.outcomes.exists():
            director.listeners.append(self._pass_on)
        while True:
            write_text(handover.status, director.status())
            if director.record.now_s > checkpoint_s:
                checkpoint_s = director.record.now_s * 1.1 + _FIRST_CHECKPOINT_S
                write_text(handover.checkpoint, director.result(final=False).model_dump_json())
            for _ in range(4):
                if handover.stop.exists() and stop != (stop := handover.stop.read_text()):
                    director.stop(float(stop))
                gevent.sleep(0.25)

    def _pass_on(self, outcomes: list[Outcome], report: WorkerReport) -> None:
        with self._handover.outcomes.open("a") as file:
            for one in outcomes:
                times = {"started_s": one.started_s + report["origin_s"], "ended_s": one.ended_s + report["origin_s"]}
                file.write(json.dumps(one._replace(**times)) + "\n")  # type: ignore[arg-type]

    def conclude(self, summary: RunSummary, *, interrupted: bool) -> int:
        write_text(self._handover.summary, summary.model_dump_json())
        os._exit(0)  # inferproof ends the workers; Locust's own way out only costs time
