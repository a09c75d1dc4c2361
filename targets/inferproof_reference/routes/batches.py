"""/v1/batches"""

import asyncio
from typing import Literal

from aiohttp import web

from inferproof_reference.billing import batches
from inferproof_reference.billing.batch_input import read_lines
from inferproof_reference.billing.database import Database
from inferproof_reference.billing.files import find_file
from inferproof_reference.call import Call, Json
from inferproof_reference.config import Server
from inferproof_reference.gateway import validation
from inferproof_reference.gateway.body import read_json
from inferproof_reference.refusals import invalid
from inferproof_reference.routes.batch_runner import BatchRunner
from inferproof_reference.routes.inference import OPERATIONS
from inferproof_reference.routes.paging import page, page_size


class BatchRequest(validation.Shape):
    input_file_id: str
    endpoint: str
    completion_window: Literal["24h"]
    metadata: validation.Metadata | None = None


class Batches:
    def __init__(self, database: Database, runner: BatchRunner, limits: Server) -> None:
        self._database, self._runner, self._limits = database, runner, limits

    async def create(self, request: web.Request, call: Call) -> Json:
        asked = await read_json(request, self._limits, lambda body: validation.check(body, BatchRequest))
        if asked.endpoint not in OPERATIONS:
            raise invalid(f"'endpoint' must be one of: {', '.join(OPERATIONS)}.", "endpoint")
        account = call.account.name
        file = await self._database.read(find_file, account, asked.input_file_id, "purpose, content")
        if file["purpose"] != "batch":
            raise invalid("The input file must have the purpose 'batch'.", "input_file_id")
        lines = await asyncio.to_thread(read_lines, file["content"], asked.endpoint, self._limits)

        async def accept() -> Json:
            batch = await self._database.write(batches.create_batch, account, asked.model_dump(), *lines)
            self._runner.submit(account, batch["id"])
            return batch

        return await asyncio.shield(accept())  # once stored it must run, even if its client has left

    async def listing(self, request: web.Request, call: Call) -> Json:
        size, after = page_size(request, 20, 100), request.query.get("after")
        return page(await self._database.read(batches.list_batches, call.account.name, after, size + 1), size)

    async def retrieve(self, request: web.Request, call: Call) -> Json:
        return await self._database.read(batches.find_batch, call.account.name, request.match_info["id"])

    async def cancel(self, request: web.Request, call: Call) -> Json:
        return await self._database.write(batches.cancel_batch, call.account.name, request.match_info["id"])
