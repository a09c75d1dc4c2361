"""Who may call the target when, while several checks run side by side."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class RunEnded(BaseException):
    """Ends a check that was still running when the run stopped."""


class Slots:
    def __init__(self, most: int) -> None:
        self.most = most
        self.limited: set[threading.Thread] = set()  # the checks' own threads; one may start others on purpose
        self._changed = threading.Condition()
        self._turn = threading.RLock()
        self._busy = self._claims = 0
        self._owner: threading.Thread | None = None
        self._closed = False

    @contextmanager
    def call(self) -> Iterator[None]:
        me = threading.current_thread()

        def free() -> bool:
            room = self._busy < self.most or me not in self.limited
            return self._closed or self._owner is me or (room and not self._claims)

        with self._changed:
            self._changed.wait_for(free)
            self._check_open()
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()
        self._check_open()  # or a call that we cut off ourselves would be judged

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Only this thread calls, so that no other request can explain what it sees. It must wait for no other."""
        with self._changed:
            self._claims += 1
        try:
            with self._turn:
                with self._changed:
                    before, self._owner = self._owner, threading.current_thread()
                    self._changed.wait_for(lambda: self._closed or not self._busy)
                try:
                    yield
                finally:
                    self._owner = before
        finally:
            with self._changed:
                self._claims -= 1
                self._changed.notify_all()

    def back_off(self) -> None:
        self.most = max(1, self.most // 2)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _check_open(self) -> None:
        if self._closed:
            raise RunEnded
