"""Submitting batches, waiting for them, and leaving nothing behind."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import httpx

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Json
from inferproof.api.routes import CHAT
from inferproof.api.values import as_dict, as_int, as_str
from inferproof.checks.check import Inconclusive
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered
from inferproof.checks.side_routes import path_of
from inferproof.rules.batch import jobs
from inferproof.rules.batch.jobs import OVER, body_of
from inferproof.rules.batch.results import answer_of, lines_of
from inferproof.rules.outcomes import crashed
from inferproof.wire.budget import Budget
from inferproof.wire.client import Client

_BOUNDARY = "inferproof-7d1c9e0b"
_WAIT_S, _LONGEST_WAIT_S, _THOROUGH_WAIT_S = 4.0, 30.0, 300.0
_ENDPOINT = f"/v1{CHAT.path}"
_RESULT_FILES = ("output_file_id", "error_file_id")


def order(file_id: str) -> Request:
    return Request.post("/batches", {"input_file_id": file_id, "endpoint": _ENDPOINT, "completion_window": "24h"})


def _upload(content: str) -> Request:
    headers = {"content-type": f"multipart/form-data; boundary={_BOUNDARY}"}  # fixed, so that a seed repeats a run
    file = ("inferproof.jsonl", content.encode(), "application/jsonl")
    form = httpx.Request("POST", "/files", headers=headers, data={"purpose": "batch"}, files={"file": file})
    return Request("POST", "/files", form.read(), tuple(headers.items()))


@dataclass
class Batch:
    uploaded: Exchange
    content: str
    created: Exchange
    last: Exchange
    worst_tokens: int
    downloads: list[Exchange] = field(default_factory=list)

    @property
    def id(self) -> str:
        return as_str(body_of(self.created).get("id"))

    @property
    def status(self) -> str:
        return as_str(body_of(self.last).get("status"))

    @property
    def result_files(self) -> list[str]:
        return [name for key in _RESULT_FILES if (name := as_str(body_of(self.last).get(key)))]

    def tokens(self) -> int:
        """What its results state; the most that it can cost where they state nothing."""
        counts = [
            as_int(as_dict(answer_of(line).get("usage")).get("total_tokens")) for line in lines_of(self.downloads)
        ]
        return sum(filter(None, counts)) or self.worst_tokens


class BatchClient:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._files: list[str] = []
        self._batches: list[Batch] = []
        self.refusal = ""  # why the last submission was turned down
        paced_s = min(_WAIT_S + 20 * probe.preflight.baseline.ended_s, _LONGEST_WAIT_S)
        self.wait_s = _THOROUGH_WAIT_S if probe.thorough else paced_s

    @property
    def batch_ids(self) -> list[str]:
        return [batch.id for batch in self._batches]

    def submit(self, bodies: dict[str, Json]) -> Batch | None:
        """By custom_id. None where the file or the batch is turned down although the routes exist."""
        probe = self._probe
        lines = [{"custom_id": name, "method": "POST", "url": _ENDPOINT, "body": body} for name, body in bodies.items()]
        content = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
        content += "\n" if self._batches else ""  # the last line need not end
        uploaded = probe.send(_upload(content))
        if not self._went_through(uploaded, "/files"):
            return None
        probe.judge(jobs.file, uploaded, content=content)
        if not (file_id := as_str(body_of(uploaded).get("id"))):
            raise Inconclusive("The upload gave no file id.")
        self._files.append(file_id)
        worst = sum(probe.budget.worst_case(Request.post(CHAT.path, body)) for body in bodies.values())
        created = probe.send(order(file_id).with_fields(metadata={"made_by": "inferproof"}), reserve=worst)
        if created.status in (400, 422):
            created = probe.send(order(file_id), reserve=worst)
        if not self._went_through(created, "/batches"):
            return None
        batch = Batch(uploaded, content, created, created, worst)
        self._batches.append(batch)
        probe.judge(jobs.batch_object, created, created)
        if not batch.id:
            raise Inconclusive("The new batch has no id.")
        return batch

    def _went_through(self, exchange: Exchange, route: str) -> bool:
        if exchange.status in (400, 422):
            self.refusal = exchange.summary()
            return False
        require_offered(exchange, route)
        return True

    def wait(self, batch: Batch) -> None:
        deadline, pause_s = time.monotonic() + self.wait_s, 0.05
        while batch.status not in OVER and time.monotonic() < deadline:
            time.sleep(pause_s)
            pause_s = min(pause_s * 2, self.wait_s / 8)
            seen = self._probe.send(Request.get(path_of("batches", batch.id)))
            if self._probe.judge(jobs.batch_object, batch.created, seen) is None or not seen.accepted:
                return
            batch.last = seen
            if jobs.batch_object.id in self._probe.tally.breached(seen):
                return

    def download(self, file_id: str, *, legal: bool = True) -> Exchange:
        return self._probe.send(Request.get(path_of("files", file_id, "/content"), legal=legal))

    def cancel(self, batch: Batch) -> Exchange:
        """One attempt, unless the server fails: a batch that is already over may get a 409."""
        exchange = self._probe.send_once(replace(_cancellation(batch), legal=False))
        return self._probe.send(_cancellation(batch)) if crashed(exchange) else exchange

    def delete(self, file_id: str) -> Exchange:
        deletion = self._probe.send(_deletion(file_id))
        self._files.remove(file_id)
        return deletion

    def clear(self) -> None:
        """Under a budget of its own, since these calls are owed even when the run's is spent."""
        unfinished = [batch for batch in self._batches if batch.id and batch.status not in (*OVER, "cancelling")]
        files = [*self._files, *(name for batch in self._batches for name in batch.result_files)]
        with Client(self._probe.target, Budget()) as client:
            for request in (*map(_cancellation, unfinished), *map(_deletion, files)):
                client.send(request, timeout_s=10)
            self._probe.budget.add(client.budget.requests, 0)
        self._probe.budget.add(0, sum(batch.tokens() for batch in self._batches))


def _cancellation(batch: Batch) -> Request:
    return Request("POST", path_of("batches", batch.id, "/cancel"))


def _deletion(file_id: str) -> Request:
    return Request("DELETE", path_of("files", file_id))


@contextlib.contextmanager
def open_client(probe: Probe) -> Iterator[BatchClient]:
    client = BatchClient(probe)
    try:
        yield client
    finally:
        client.clear()
