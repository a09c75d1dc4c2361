"""The ledger. Charges gather in a journal and are written together, so no call waits for the disk."""

import asyncio
import logging
import sqlite3
from decimal import Decimal

from inferproof_reference.billing.charges import EXACT, format_cost
from inferproof_reference.billing.database import Database
from inferproof_reference.billing.journal import Journal
from inferproof_reference.call import Charge, Json

log = logging.getLogger(__name__)

COLUMNS = ", ".join(Charge._fields)
COUNTS = ("prompt_tokens", "cached_tokens", "completion_tokens")


def insert_charges(connection: sqlite3.Connection, charges: list[Charge]) -> None:
    """A request id is charged once, however often it is written."""
    marks = ", ".join("?" * len(Charge._fields))
    connection.executemany(f"INSERT OR IGNORE INTO charges ({COLUMNS}) VALUES ({marks})", charges)


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._journal = Journal(database.path)
        self.pending = self._journal.recover()
        self._flushing, self._failing = asyncio.Lock(), False

    def record(self, charge: Charge) -> None:
        if charge.batch_id is None:  # a batch's line is charged in the transaction that stores its result
            self.pending.append(charge)
            self._journal.append(charge)

    async def flush(self) -> None:
        async with self._flushing:
            # While the ledger is failing, one file grows: a new one for each try would use up the descriptors.
            charges, files = self.pending[:], [] if self._failing else self._journal.seal()
            try:
                if charges:
                    await self._database.write(insert_charges, charges)
            except sqlite3.Error as error:
                self._failing = True
                log.error("%d charges wait, since the ledger cannot be written: %s", len(self.pending), error)
            else:
                self._failing = False
                del self.pending[: len(charges)]
                self._journal.discard(files)

    async def flush_every(self, interval_s: float) -> None:
        while True:
            await asyncio.sleep(interval_s)
            await self.flush()

    async def statement(
        self, account: str, filters: dict[str, str], after: str | None, limit: int
    ) -> tuple[list[Json], Json]:
        """A page of an account's charges, oldest first, and the totals of all that match `filters` (by column)."""
        await self.flush()
        matching = "FROM charges WHERE account = ?" + "".join(f" AND {column} = ?" for column in filters)
        values = [account, *filters.values()]

        def query(connection: sqlite3.Connection) -> tuple[list[Json], Json]:
            start = "coalesce((SELECT sequence FROM charges WHERE request_id = ?), 0)"
            page = connection.execute(
                f"SELECT {COLUMNS} {matching} AND sequence > {start} ORDER BY sequence LIMIT ?",
                [*values, after, limit],
            ).fetchall()
            sums = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in COUNTS)
            totals = dict(connection.execute(f"SELECT count(*) AS requests, {sums} {matching}", values).fetchone())
            cost = Decimal(0)
            for amount, times in connection.execute(f"SELECT cost, count(*) {matching} GROUP BY cost", values):
                cost = EXACT.fma(Decimal(amount), times, cost)
            return [dict(row) for row in page], totals | {"cost": format_cost(cost)}

        return await self._database.read(query)
