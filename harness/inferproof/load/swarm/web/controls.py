"""Start, Edit, Stop and Reset. Locust's own handlers would stop a run from several greenlets at once."""

from collections.abc import Mapping
from typing import Any

import gevent
from locust.env import Environment

from inferproof.load.swarm.master import Master
from inferproof.load.swarm.web.form import FIELDS, in_form_words, read_form
from inferproof_base.errors import ConfigError, InferproofError


class Controls:
    def __init__(self, environment: Environment, master: Master) -> None:
        self._environment, self._master = environment, master
        self._options: Any = environment.parsed_options
        self._runner: Any = environment.runner
        self._restart: gevent.Greenlet | None = None
        self.refusal: str | None = None  # of the last Edit, whose form closes whatever the answer
        self.resets = 0

    @property
    def busy(self) -> bool:
        return not self._master.idle.is_set() or bool(self._restart)

    @property
    def state(self) -> str:
        """Locust's page stops asking for news at any other state, so one of these two holds until the report is in."""
        if self.busy:
            return "running" if self._master.director and self._runner.state != "spawning" else "spawning"
        return "ready" if self._runner.state == "ready" and not self._master.summary else "stopped"

    def submit(self, form: Mapping[str, str]) -> dict[str, Any]:
        self.refusal, editing = None, self.busy and "host" not in form
        try:
            if self.busy and not editing:
                raise ConfigError("A test is running already.", fix="Stop it first.")
            values = read_form(form, self._options)
            self._edit(values) if editing else self._start(values)
        except InferproofError as error:
            message = in_form_words(str(error))
            self.refusal = message if editing else None
            return {"success": False, "message": message, "host": self._environment.host}
        return {"success": True, "message": "Swarming started", "host": self._environment.host}

    def _start(self, values: dict[str, Any]) -> None:
        if not self._runner.worker_count:
            raise ConfigError("No worker is connected yet.", fix="Try again in a moment.")
        vars(self._options).update(values)
        self._environment.host = self._options.host
        self._master.director = self._master.summary = None
        self._master.start(self._options.num_users, self._options.spawn_rate)

    def _edit(self, values: dict[str, Any]) -> None:
        """The users can change within a run. Any other change begins a new one, so that no report mixes two loads."""
        director = self._master.director
        if self._restart or not (director and self._master.running):
            raise ConfigError("The test is starting or ending, so the change was not made.", fix="Try again.")
        if any(values[name] != getattr(self._options, name) for name in FIELDS if name in values):
            self._begin_again(values)
        elif values["num_users"] != self._options.num_users:
            if not director.plan.scenario.users:
                raise ConfigError("This load has no fixed users.", fix="Change --rate or --sweep instead.")
            vars(self._options).update(values)
            self._master.start(values["num_users"], values["spawn_rate"])

    def _begin_again(self, values: dict[str, Any]) -> None:
        def restart() -> None:
            self._master.idle.wait()
            try:
                self._start(values)
            except ConfigError as error:
                self.refusal = str(error)

        self._master.stop()
        self._restart = gevent.spawn(restart)

    def stop(self) -> None:
        if self._restart:
            self._restart.kill()
        self._master.stop()
        self._master.idle.wait()

    def reset(self) -> None:
        """Start the figures afresh. Those so far keep their report."""
        self.refusal = None
        if not self.busy:
            self._master.director = self._master.summary = None
        elif self._master.running and not self._restart:
            self._begin_again({})
        self._runner.stats.clear_all()
        self._runner.stats.history.clear()
        self.resets += 1
