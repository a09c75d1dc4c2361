"""Faults of the program at the link's far end: the gateway, the engine or Redis."""

import contextlib
import signal
from collections.abc import Iterator
from typing import ClassVar

import psutil

from inferproof.chaos.faults.fault import Effect, Fault, Link, Strike


class ProcessFault(Fault):
    def obstacle(self, link: Link) -> str | None:
        return None if link.program else "Only a program that inferproof started can be killed or paused."


class Kill(ProcessFault):
    """Lifting it starts the program again."""

    ends_with: ClassVar[signal.Signals] = signal.SIGKILL

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        assert link.program
        child, owed = link.program.child, []

        def strike() -> None:
            owed.append(child)
            child.signal(self.ends_with)

        try:
            yield strike
        except KeyboardInterrupt:
            owed.clear()  # nobody wants to wait for an engine to start
            raise
        finally:
            if owed:
                child.stop()
                child.restart()
                link.program.wait_until_ready()

    def is_in_place(self, link: Link) -> bool | None:
        return True if link.program and not link.program.child.running else None


class Restart(Kill):
    """The program is asked to end, and may finish its calls first."""

    ends_with = signal.SIGTERM

    def is_in_place(self, link: Link) -> bool:
        assert link.program
        link.program.child.stop()
        return not link.program.child.running


class Pause(ProcessFault):
    effect = Effect.SILENCES

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        assert link.program
        child = link.program.child
        try:
            yield lambda: child.signal(signal.SIGSTOP)
        finally:
            child.signal(signal.SIGCONT)

    def is_in_place(self, link: Link) -> bool:
        assert link.program
        return psutil.Process(link.program.child.process.pid).status() == psutil.STATUS_STOPPED
