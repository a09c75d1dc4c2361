"""Ending in good order when the job is cancelled or its terminal closes."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_TERMINATION = (signal.SIGTERM, signal.SIGHUP)


def termination_as_interrupt() -> AbstractContextManager[None]:
    """SIGTERM or SIGHUP acts as Ctrl-C. Only the first does: a closing terminal sends two."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    return _handled(interrupt, *_TERMINATION)


def uninterrupted() -> AbstractContextManager[None]:
    """For the short last step of a process that is ending anyway."""
    return _handled(lambda *_: None, signal.SIGINT, *_TERMINATION)


@contextmanager
def _handled(handler: Callable[[int, object], None], *numbers: signal.Signals) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = ()
    # What nohup has set to be ignored stays so.
    before = {one: signal.signal(one, handler) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
