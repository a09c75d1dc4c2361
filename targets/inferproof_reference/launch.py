"""Running the reference pipeline as a child process, for tests, chaos runs and `inferproof run`."""

import contextlib
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inferproof_base.files import validate, write_text
from inferproof_base.processes import Child, free_port
from inferproof_reference import defaults
from inferproof_reference.config import Config
from inferproof_reference.engines.running import ENGINE_KEY_ENV, RunningEngine
from inferproof_reference.engines.simulated.export import export_tokenizer
from inferproof_reference.redis_server import RunningRedis, start_redis

__all__ = ["RunningPipeline", "RunningRedis", "start_pipeline", "start_redis"]

START_TIMEOUT_S = 300  # a first start may download a tokenizer or a classifier


@dataclass(frozen=True)
class RunningPipeline:
    base_url: str  # ends in /v1
    api_key: str = field(repr=False)  # has no limits
    child: Child
    env: dict[str, str] = field(repr=False)  # the keys that `profile` names
    profile: dict[str, Any]
    config: Config

    def wait_until_ready(self) -> None:
        def listening() -> bool:
            try:
                socket.create_connection((self.config.server.host, self.config.server.port), timeout=5).close()
            except OSError:
                return False
            return True

        self.child.wait_until(listening, START_TIMEOUT_S)

    def restart(self) -> None:
        """Kill it with SIGKILL, and start it again on the same port and ledger."""
        self.child.restart()
        self.wait_until_ready()


@contextlib.contextmanager
def start_pipeline(
    engine: RunningEngine | Sequence[RunningEngine],
    workdir: Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    embedding_engine: RunningEngine | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[RunningPipeline]:
    """A gateway in front of one engine or several replicas. `overrides` is merged into defaults.default_table.

    For a second gateway that takes the same keys, pass the first one's `env`.
    """
    engines, port = [engine] if isinstance(engine, RunningEngine) else list(engine), free_port()
    table = defaults.default_table(engines, embedding_engine, workdir.absolute() / f"ledger-{port}.sqlite3")
    table = defaults.merged(table | {"server": {"port": port, "drain_s": 0.5}}, overrides or {})
    config = validate(table, Config, "The gateway's configuration")
    keys = {defaults.KEY_ENV: defaults.new_key(), defaults.LOW_QUOTA_KEY_ENV: defaults.new_key(), **(env or {})}
    engine_key = {ENGINE_KEY_ENV: engines[0].api_key} if engines[0].api_key else {}

    path = workdir / f"gateway-{config.server.port}.json"
    write_text(path, config.model_dump_json(indent=2))
    command = [sys.executable, "-P", "-m", "inferproof_reference", str(path)]
    with Child("the gateway", command, path.with_suffix(".log"), keys | engine_key) as child:
        profile = defaults.profile_for(config)
        if engines[0].tokenizer == "simulated":
            profile["tokenizer"] = str(export_tokenizer(workdir.absolute() / "simulated-tokenizer.json"))
        pipeline = RunningPipeline(profile["base_url"], keys[defaults.KEY_ENV], child, keys, profile, config)
        pipeline.wait_until_ready()
        yield pipeline
