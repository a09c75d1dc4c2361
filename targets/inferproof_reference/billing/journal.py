"""Charges on their way to the ledger, in files beside it. Appending takes microseconds, and outlives kill -9."""

import contextlib
import fcntl
import logging
import os
from pathlib import Path

import orjson

from inferproof_reference.call import Charge

log = logging.getLogger(__name__)


class Journal:
    """Holds a lock on each of its files, so that a gateway that shares the ledger leaves them alone."""

    def __init__(self, ledger: Path) -> None:
        self._folder, self._prefix = ledger.parent, f"{ledger.name}-charges-"
        self._files: dict[Path, int] = {}
        self._current: int | None = None

    def append(self, charge: Charge) -> None:
        try:
            if self._current is None:
                path = self._folder / f"{self._prefix}{os.urandom(8).hex()}"
                self._current = self._files[path] = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                fcntl.flock(self._current, fcntl.LOCK_EX)
            os.write(self._current, orjson.dumps(tuple(charge), option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            log.error("A charge is only in memory, since the ledger's folder cannot be written: %s", error)

    def recover(self) -> list[Charge]:
        """Take over the files of gateways that were killed."""
        charges = []
        for path in sorted(path for path in self._folder.iterdir() if path.name.startswith(self._prefix)):
            with contextlib.suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._files[path] = os.dup(file.fileno())
                for line in file:
                    with contextlib.suppress(orjson.JSONDecodeError):  # a full disk cut it short
                        charges.append(Charge(*orjson.loads(line)))
        return charges

    def seal(self) -> list[Path]:
        """The files that hold every charge so far. Later ones go to a new file."""
        self._current = None
        return list(self._files)

    def discard(self, paths: list[Path]) -> None:
        for path in paths:
            if path in self._files:
                with contextlib.suppress(OSError):  # one that stays is read again, and charges nothing twice
                    path.unlink()
                os.close(self._files.pop(path))
