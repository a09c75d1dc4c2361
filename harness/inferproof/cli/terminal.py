"""Progress on standard error: a live line on a terminal, an occasional line in a log."""

import contextlib
import sys
import time
from typing import Self

from rich.console import Console
from rich.status import Status
from rich.text import Text

from inferproof_base.printable import printable
from inferproof_base.progress import Progress

_LOG_INTERVAL_S = 5.0


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The run goes on when nobody watches any more."""
        self.quiet = True


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._console = _Console(file=sys.stderr, soft_wrap=True)
        self._spinner = Status("", console=self._console, refresh_per_second=4) if sys.stderr.isatty() else None
        self._logged_s = -_LOG_INTERVAL_S

    def status(self, text: str) -> None:
        if self._spinner:
            self._spinner.update(Text(printable(text)))
        elif time.monotonic() - self._logged_s >= _LOG_INTERVAL_S:
            self._logged_s = time.monotonic()
            self.note(text)

    def note(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a closed terminal, or a log on a full disk
            self._console.print(Text(printable(text)))

    def __enter__(self) -> Self:
        if self._spinner:
            self._spinner.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._spinner:
            with contextlib.suppress(OSError):
                self._spinner.stop()
