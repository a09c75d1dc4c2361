"""Running the lines of batches through the pipeline, and taking up unfinished ones after a restart."""

import asyncio
import logging
import sqlite3
from collections.abc import Iterator

import orjson

from inferproof_reference.billing import batches
from inferproof_reference.billing.database import Database
from inferproof_reference.call import Account, Call, Charge, Json
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.refusals import ApiError, from_exception
from inferproof_reference.routes.inference import OPERATIONS

log = logging.getLogger(__name__)

RETRY_S = 1.0
# A key at its limit, or an engine that is away or full, is waited for. One that
# fails on the line itself gets this many tries.
TRIES = 3


class BatchRunner:
    def __init__(self, pipeline: Pipeline, database: Database) -> None:
        self._pipeline, self._database = pipeline, database
        self._concurrency = pipeline.config.billing.batch_concurrency
        self._slots = asyncio.Semaphore(self._concurrency)  # shared, so batches take turns
        self._arrivals: asyncio.Queue[tuple[str, str]] = asyncio.Queue()

    def submit(self, account: str, batch_id: str) -> None:
        self._arrivals.put_nowait((account, batch_id))

    async def run(self) -> None:
        for unfinished in await self._database.read(batches.unfinished_batches):
            self.submit(*unfinished)
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._run_batch(*await self._arrivals.get()))

    async def _run_batch(self, account: str, batch_id: str) -> None:
        try:
            numbers = iter(await self._database.read(batches.waiting_lines, batch_id))
            async with asyncio.TaskGroup() as group:
                for _ in range(self._concurrency):
                    group.create_task(self._run_lines(account, batch_id, numbers))
            await self._database.write(batches.finish_batch, account, batch_id)
        except* sqlite3.Error as errors:
            log.error("%s waits, since the ledger cannot be used: %s", batch_id, errors.exceptions[0])
            asyncio.get_running_loop().call_later(10 * RETRY_S, self.submit, account, batch_id)

    async def _run_lines(self, account: str, batch_id: str, numbers: Iterator[int]) -> None:
        for number in numbers:
            failures = 0
            while body := await self._database.read(batches.waiting_body, batch_id, number):
                async with self._slots:
                    batch = await self._database.read(batches.find_batch, account, batch_id)
                    if not batches.is_running(batch):
                        return
                    response, charge, retryable = await self._answer(account, batch, body)
                failures += response["status_code"] in (500, 502, 504)
                if not retryable or failures == TRIES:
                    await self._database.write(batches.finish_line, account, batch_id, number, response, charge)
                    break
                await asyncio.sleep(RETRY_S)

    async def _answer(self, account: str, batch: Json, body: bytes) -> tuple[Json, Charge | None, bool]:
        """The response, its charge, and whether it is a failure that waiting may cure."""
        call = Call(batch["endpoint"], {}, batch["id"])
        retryable = False
        try:
            if account not in self._pipeline.config.keys:
                raise ApiError(401, "The API key that made this batch has been removed.", code="invalid_api_key")
            call.account = Account(account, self._pipeline.config.keys[account])
            operation = await asyncio.to_thread(OPERATIONS[call.route], call, orjson.loads(body) | {"stream": None})
            status, reply = 200, await operation.answer(self._pipeline)
        except Exception as error:
            refusal = from_exception(error)
            status, reply = refusal.status, call.error_body(refusal)
            retryable = status >= 500 or refusal.retry_after_s is not None
        return {"status_code": status, "request_id": call.id, "body": reply}, call.charge, retryable
