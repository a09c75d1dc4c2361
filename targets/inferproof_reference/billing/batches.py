"""Batches as they are stored. Each function is one transaction's work, so a crash leaves every batch whole."""

import os
import sqlite3
import time

import orjson

from inferproof_reference.billing.files import store_file
from inferproof_reference.billing.ledger import insert_charges
from inferproof_reference.call import Charge, Json
from inferproof_reference.refusals import invalid, not_found

COMPLETION_WINDOW_S = 24 * 3600
UNSET = (
    *("errors", "output_file_id", "error_file_id", "in_progress_at", "finalizing_at", "completed_at"),
    *("failed_at", "expired_at", "cancelling_at", "cancelled_at"),
)
EXPIRED = {"code": "batch_expired", "message": "The request did not run within the completion window."}


def create_batch(
    connection: sqlite3.Connection, account: str, asked: Json, bodies: dict[str, bytes], problems: list[Json]
) -> Json:
    now, batch_id = int(time.time()), f"batch_{os.urandom(16).hex()}"
    batch: Json = {"id": batch_id, "object": "batch", **asked, **dict.fromkeys(UNSET), "created_at": now}
    batch["expires_at"] = now + COMPLETION_WINDOW_S
    batch["request_counts"] = {"total": 0 if problems else len(bodies), "completed": 0, "failed": 0}
    connection.execute("INSERT INTO batches (id, account, status, fields) VALUES (?, ?, '', '')", (batch_id, account))
    if problems:
        return _enter(connection, batch | {"errors": {"object": "list", "data": problems}}, "failed")
    lines = ((batch_id, number, *line) for number, line in enumerate(bodies.items()))
    connection.executemany("INSERT INTO batch_lines (batch_id, number, custom_id, body) VALUES (?, ?, ?, ?)", lines)
    return _enter(connection, batch, "in_progress")


def find_batch(connection: sqlite3.Connection, account: str, batch_id: str) -> Json:
    row = connection.execute("SELECT fields FROM batches WHERE account = ? AND id = ?", (account, batch_id)).fetchone()
    if row is None:
        raise not_found("batch", batch_id)
    return dict(orjson.loads(row["fields"]))


def list_batches(connection: sqlite3.Connection, account: str, after: str | None, limit: int) -> list[Json]:
    rows = connection.execute(
        "SELECT fields FROM batches WHERE account = ? "
        "AND coalesce(sequence < (SELECT sequence FROM batches WHERE id = ?), 1) ORDER BY sequence DESC LIMIT ?",
        (account, after, limit),
    )
    return [orjson.loads(row["fields"]) for row in rows]


def unfinished_batches(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    rows = connection.execute("SELECT account, id FROM batches WHERE status IN ('in_progress', 'cancelling')")
    return [(row["account"], row["id"]) for row in rows]


def cancel_batch(connection: sqlite3.Connection, account: str, batch_id: str) -> Json:
    batch = find_batch(connection, account, batch_id)
    if batch["status"] in ("cancelling", "cancelled"):
        return batch
    if batch["status"] != "in_progress":
        raise invalid(f"A batch that is {batch['status']} cannot be cancelled.", code="batch_not_cancellable")
    return _enter(connection, batch, "cancelling")


def is_running(batch: Json) -> bool:
    return bool(batch["status"] == "in_progress" and time.time() < batch["expires_at"])


def waiting_lines(connection: sqlite3.Connection, batch_id: str) -> list[int]:
    rows = connection.execute("SELECT number FROM batch_lines WHERE batch_id = ? AND succeeded IS NULL", (batch_id,))
    return [row["number"] for row in rows]


def waiting_body(connection: sqlite3.Connection, batch_id: str, number: int) -> bytes | None:
    query = "SELECT body FROM batch_lines WHERE batch_id = ? AND number = ? AND succeeded IS NULL"
    row = connection.execute(query, (batch_id, number)).fetchone()
    return row["body"] if row else None


def finish_line(
    connection: sqlite3.Connection, account: str, batch_id: str, number: int, response: Json, charge: Charge | None
) -> None:
    """The result and its charge go in together, and only for the first run of the line that gets here."""
    succeeded = response["status_code"] == 200
    if connection.execute(
        "UPDATE batch_lines SET succeeded = ?, result = ? WHERE batch_id = ? AND number = ? AND succeeded IS NULL",
        (succeeded, orjson.dumps(response), batch_id, number),
    ).rowcount:
        insert_charges(connection, [charge] if charge else [])
        batch = find_batch(connection, account, batch_id)
        batch["request_counts"]["completed" if succeeded else "failed"] += 1
        _save(connection, batch)


def finish_batch(connection: sqlite3.Connection, account: str, batch_id: str) -> None:
    """Turn the lines' results into the output and error files."""
    batch = find_batch(connection, account, batch_id)
    if batch["status"] not in ("in_progress", "cancelling"):
        return
    status = "cancelled" if batch["status"] == "cancelling" else "completed"
    files = {"output": bytearray(), "error": bytearray()}
    query = "SELECT number, custom_id, succeeded, result FROM batch_lines WHERE batch_id = ? ORDER BY number"
    for number, custom_id, succeeded, result in connection.execute(query, (batch_id,)):
        if result is None and status == "cancelled":
            continue
        if result is None:
            status = "expired"
            batch["request_counts"]["failed"] += 1
        line = {"id": f"batch_req_{batch_id[6:]}_{number}", "custom_id": custom_id}
        line |= {"response": result and orjson.Fragment(result), "error": None if result else EXPIRED}
        files["output" if succeeded else "error"] += orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
    for kind, content in files.items():
        if content:
            file = store_file(connection, account, f"{batch_id}_{kind}.jsonl", "batch_output", bytes(content))
            batch[f"{kind}_file_id"] = file["id"]
    connection.execute("DELETE FROM batch_lines WHERE batch_id = ?", (batch_id,))
    if status == "completed":
        batch["finalizing_at"] = int(time.time())
    _enter(connection, batch, status)


def _enter(connection: sqlite3.Connection, batch: Json, status: str) -> Json:
    batch |= {"status": status, f"{status}_at": int(time.time())}
    _save(connection, batch)
    return batch


def _save(connection: sqlite3.Connection, batch: Json) -> None:
    values = (batch["status"], orjson.dumps(batch).decode(), batch["id"])
    connection.execute("UPDATE batches SET status = ?, fields = ? WHERE id = ?", values)
