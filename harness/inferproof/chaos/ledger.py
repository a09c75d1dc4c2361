"""The reference pipeline's ledger as it stands on disk, which is what survives a kill."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict


class Charge(TypedDict):
    request_id: str
    prompt_tokens: int
    completion_tokens: int
    free: bool


@dataclass(frozen=True)
class Ledger:
    path: Path
    loss_s: float  # a kill may lose the charges of calls that ended this shortly before it

    def charges(self) -> list[Charge]:
        """Oldest first."""
        query = "SELECT request_id, prompt_tokens, completion_tokens, cost FROM charges ORDER BY sequence"
        return [
            Charge(request_id=request_id, prompt_tokens=prompt, completion_tokens=completion, free=not float(cost))
            for request_id, prompt, completion, cost in self._rows(query)
        ]

    def position_of(self, request_id: str | None) -> int | None:
        earlier = "SELECT count(*) FROM charges WHERE sequence < own.sequence"
        query = f"SELECT ({earlier}) FROM charges AS own WHERE request_id = ?"
        return next((int(position) for (position,) in self._rows(query, request_id)), None)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.path, timeout=10)) as database:
            return database.execute(query, values).fetchall()
