"""Uploaded files and the results of batches. An account sees only its own."""

import os
import sqlite3
import time

from inferproof_reference.call import Json
from inferproof_reference.refusals import not_found

CARD = "id, 'file' AS object, length(content) AS bytes, created_at, filename, purpose, 'processed' AS status"


def store_file(connection: sqlite3.Connection, account: str, filename: str, purpose: str, content: bytes) -> Json:
    file_id = f"file-{os.urandom(12).hex()}"
    connection.execute(
        "INSERT INTO files (id, account, created_at, filename, purpose, content) VALUES (?, ?, ?, ?, ?, ?)",
        (file_id, account, int(time.time()), filename, purpose, content),
    )
    return find_file(connection, account, file_id)


def find_file(connection: sqlite3.Connection, account: str, file_id: str, columns: str = CARD) -> Json:
    row = connection.execute(f"SELECT {columns} FROM files WHERE account = ? AND id = ?", (account, file_id)).fetchone()
    if row is None:
        raise not_found("file", file_id)
    return dict(row)


def list_files(
    connection: sqlite3.Connection, account: str, purpose: str | None, after: str | None, limit: int, ascending: bool
) -> list[Json]:
    beyond, order = (">", "ASC") if ascending else ("<", "DESC")
    rows = connection.execute(
        f"SELECT {CARD} FROM files WHERE account = :account AND coalesce(purpose = :purpose, 1) "
        f"AND coalesce(sequence {beyond} (SELECT sequence FROM files WHERE id = :after), 1) "
        f"ORDER BY sequence {order} LIMIT :limit",
        {"account": account, "purpose": purpose, "after": after, "limit": limit},
    )
    return [dict(row) for row in rows]


def delete_file(connection: sqlite3.Connection, account: str, file_id: str) -> None:
    if not connection.execute("DELETE FROM files WHERE account = ? AND id = ?", (account, file_id)).rowcount:
        raise not_found("file", file_id)
