"""Child processes that never outlive us."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from inferproof_base.errors import SetupError

# Waits for our end of a pipe to close, which happens even on kill -9, then ends the child's process group.
_WATCHDOG = 'read _; kill -CONT -"$0"; kill -TERM -"$0"; sleep 3; kill -KILL -"$0"'


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def port_is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Child:
    """A program in a process group of its own, with its output in a log file. `env` adds to our environment."""

    def __init__(self, name: str, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.name, self.log = name, log
        self._command, self._env = list(command), {**os.environ, **(env or {})}
        self._start()

    def _start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(
                    self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
                )
        except OSError as error:
            raise SetupError(f"Cannot start {self.name}: {error.strerror}.", got=self._command[0]) from None
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def log_tail(self, lines: int = 15) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - (1 << 18)))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])

    def wait_until(self, ready: Callable[[], bool], timeout_s: float) -> None:
        """Poll `ready`; if the program ends or the time runs out first, raise with the end of its log."""
        started = time.monotonic()
        while not ready():
            waited = time.monotonic() - started
            if not self.running:
                status = self.process.returncode
                raise SetupError(f"{self.name} exited with status {status}. Its log ends:\n{self.log_tail()}")
            if waited > timeout_s:
                raise SetupError(f"{self.name} was not ready after {timeout_s:g} s. Its log ends:\n{self.log_tail()}")
            time.sleep(min(0.5, 0.01 + waited / 20))

    def signal(self, number: signal.Signals) -> None:
        # Once stopped, the group's id may belong to someone else.
        if self._watchdog.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)

    def stop(self, grace_s: float = 10.0) -> None:
        """Ask the group to end, then kill what is left. With no grace this is kill -9."""
        try:
            if grace_s:
                self.signal(signal.SIGCONT)
                self.signal(signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(grace_s)
        finally:
            self.signal(signal.SIGKILL)
            self.process.wait()
            self._watchdog.kill()
            self._watchdog.wait()
            if self._watchdog.stdin:
                self._watchdog.stdin.close()

    def restart(self) -> None:
        self.stop(grace_s=0)
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
