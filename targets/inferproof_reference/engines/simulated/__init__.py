"""An offline stand-in for an inference engine: a toy model behind a real scheduler and a correct API."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inferproof_base.errors import ConfigError
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_reference.engines.running import RunningEngine
from inferproof_reference.engines.simulated.settings import EngineSettings


@contextlib.contextmanager
def start_simulated(workdir: Path, **settings: Any) -> Iterator[RunningEngine]:
    """Run the engine as a child process. The settings are the fields of EngineSettings."""
    chosen, port = _checked(settings), free_port()
    command = [sys.executable, "-P", "-m", __name__, str(port), json.dumps(settings)]
    env = {"SSL_CERT_FILE": os.devnull}  # it calls no one, and aiohttp spends a sixth of its start on the trusted CAs
    with Child("the simulated engine", command, workdir / f"simulated-{port}.log", env) as child:
        child.wait_until(lambda: port_is_open(port), timeout_s=60)
        yield RunningEngine(
            kind="simulated",
            base_url=f"http://127.0.0.1:{port}/v1",
            model=chosen.model,
            tokenizer=None if chosen.foreign_tokenizer else "simulated",
            context_window=chosen.context_window,
            child=child,
            description=f"simulated engine (a toy model; {chosen.prefill_ms:g} ms a prompt token, "
            f"{chosen.decode_ms:g} ms an output token)",
        )


def _checked(settings: dict[str, Any]) -> EngineSettings:
    from inferproof_base.files import suggest  # brings in pydantic, which the engine's own process does without

    known = [field.name for field in dataclasses.fields(EngineSettings)]
    for name in settings:
        if name not in known:
            raise ConfigError("The simulated engine has no such setting.", got=repr(name), fix=suggest(name, known))
    return EngineSettings(**settings)
