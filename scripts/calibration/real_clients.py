"""Running a real client, with an empty environment, home and folder, and telling what became of its loop."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomli_w

from scripts.calibration.engine import ANSWER, MODEL, QUESTION
from scripts.calibration.install import NODE, folder_of

HERE = Path(__file__).parent
LIMIT_S = 300  # for a busy machine: a client that loops is stopped by its number of calls


class Outcome(NamedTuple):
    result: Literal["works", "loud", "silent"]
    detail: str = ""


def _judged(answer: str = "", error: str = "") -> Outcome:
    if error:
        return Outcome("loud", error[-300:])
    return Outcome("works") if answer.strip() == ANSWER else Outcome("silent", answer[:300])


class RealClients(contextlib.ExitStack):
    """A library is imported once, and serves every case. It works if its loop does, both streamed and not."""

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[str, subprocess.Popen[str]] = {}
        self._homes: dict[str, Path] = {}

    def run(self, client: str, route: str, url: str, key: str, defaults: bool) -> Outcome:
        if client not in self._homes:
            self._homes[client] = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="inferproof-client-")))
            (self._homes[client] / "work").mkdir()
        if client in ("codex", "opencode"):
            return self._codex(url, key) if client == "codex" else self._opencode(url, key)
        case = {"url": url, "key": key, "model": MODEL, "route": route, "question": QUESTION, "limit_s": LIMIT_S}
        if client == "anthropic" and not defaults:
            case["thread"] = False  # few endpoints store threads, so the verdict is about the SDK without them
        outcomes = (self._in_worker(client, case | {"stream": stream}) for stream in (True, False))
        return next((outcome for outcome in outcomes if outcome.result != "works"), Outcome("works"))

    def _start(self, client: str, *command: str | Path, **env: str) -> subprocess.Popen[str]:
        home, pipe = self._homes[client], subprocess.PIPE
        env |= {"HOME": str(home), "PATH": f"{NODE.parent}:/usr/bin:/bin", "DO_NOT_TRACK": "1"}
        with open(home / "log", "w") as log:
            return subprocess.Popen(
                command, cwd=home / "work", env=env, stdin=pipe, stdout=pipe, stderr=log, text=True, process_group=0
            )

    def _in_worker(self, client: str, case: dict[str, Any]) -> Outcome:
        if client not in self._workers:
            folder = folder_of(client)
            if client == "ai-sdk":
                worker = self._start(client, NODE, shutil.copy(HERE / "ai_sdk.mjs", folder))
            else:
                worker = self._start(client, folder / "bin/python", "-P", HERE / "libraries.py", client)
            self._workers[client] = self.enter_context(worker)
            self.callback(worker.kill)
        worker = self._workers[client]
        assert worker.stdin and worker.stdout
        print(json.dumps(case), file=worker.stdin, flush=True)
        while not (line := worker.stdout.readline()).startswith("{"):
            assert line, (self._homes[client] / "log").read_text()
        return _judged(**json.loads(line))

    def _events(self, client: str, *arguments: str, **env: str) -> tuple[list[dict[str, Any]], str]:
        """What an agent printed, and its complaint if it did not end well."""
        with self._start(client, folder_of(client) / "node_modules/.bin" / client, *arguments, **env) as agent:
            try:
                out, _ = agent.communicate("", LIMIT_S)
            except subprocess.TimeoutExpired:
                return [], f"still running after {LIMIT_S} s"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(agent.pid, signal.SIGKILL)
        events = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        return events, f"exit status {agent.returncode}: {out[-250:]}" if agent.returncode else ""

    def _codex(self, url: str, key: str) -> Outcome:
        provider = {"name": "target", "base_url": url, "env_key": "KEY", "wire_api": "responses"}
        settings = {"model": MODEL, "model_provider": "target", "model_providers": {"target": provider}}
        (folder := self._homes["codex"] / ".codex").mkdir(exist_ok=True)
        (folder / "config.toml").write_text(tomli_w.dumps(settings | {"analytics": {"enabled": False}}))
        events, error = self._events("codex", "exec", "--json", "--skip-git-repo-check", QUESTION, KEY=key)
        said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        return _judged("".join(said[-1:]), error)

    def _opencode(self, url: str, key: str) -> Outcome:
        options = {"baseURL": url, "apiKey": key}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {MODEL: {}}}
        settings = {"model": f"target/{MODEL}", "provider": {"target": provider}, "share": "disabled"}
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")}
        env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "npm_config_offline": "true"}
        events, error = self._events("opencode", "run", "--format", "json", QUESTION, **env)
        said = [event["part"]["text"] for event in events if event["type"] == "text"]
        errors = [json.dumps(event) for event in events if event["type"] == "error"]
        return _judged("".join(said[-1:]), error or "".join(errors[:1]))
