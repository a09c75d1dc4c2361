"""The SQLite file behind the ledger, files and batches. All work on it happens in one thread, off the event loop."""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from inferproof_base.errors import ConfigError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"IPRF")

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="ledger")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                os.close(os.open(path, os.O_CREAT, 0o600))  # batches hold their owners' prompts
            self._connection = sqlite3.connect(path, timeout=10, check_same_thread=False, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(
                f"Cannot open the ledger: {getattr(error, 'strerror', None) or error}.",
                got=str(path),
                fix="Set billing.ledger to a ledger, or to a new file in a folder that you can write to.",
            ) from None

    def _prepare(self) -> None:
        owner, version, tables = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and owner != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        if version > FORMAT_VERSION:
            raise ConfigError(
                f"The ledger has format version {version}; this inferproof reads version {FORMAT_VERSION}.",
                got=str(self.path),
                fix="Upgrade inferproof.",
            )
        self._connection.execute("PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = FULL")
        if not tables:
            schema = (resources.files(__package__) / "schema.sql").read_text()
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
            self._connection.executescript(f"BEGIN IMMEDIATE; {schema} {marks} COMMIT;")

    async def read(self, work: Callable[[sqlite3.Connection, *Arguments], Result], *arguments: *Arguments) -> Result:
        return await self._run("BEGIN", lambda: work(self._connection, *arguments))

    async def write(self, work: Callable[[sqlite3.Connection, *Arguments], Result], *arguments: *Arguments) -> Result:
        """All of `work` is on disk when this returns, or none of it. It goes ahead even if the caller is cancelled."""
        return await asyncio.shield(self._run("BEGIN IMMEDIATE", lambda: work(self._connection, *arguments)))

    def _run(self, begin: str, work: Callable[[], Result]) -> asyncio.Future[Result]:
        def in_transaction() -> Result:
            with self._connection:
                self._connection.execute(begin)
                return work()

        return asyncio.get_running_loop().run_in_executor(self._thread, in_transaction)

    def close(self) -> None:
        self._thread.shutdown()
        self._connection.close()
