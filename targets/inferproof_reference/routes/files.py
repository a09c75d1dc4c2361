"""/v1/files"""

import asyncio

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from inferproof_reference.billing import files
from inferproof_reference.billing.database import Database
from inferproof_reference.call import Call, Json
from inferproof_reference.config import Config
from inferproof_reference.gateway.body import too_large, too_slow
from inferproof_reference.gateway.validation import missing
from inferproof_reference.refusals import invalid
from inferproof_reference.routes.paging import page, page_size

FORM_BYTES = 64 << 10  # room for the form around the file
MAX_FIELDS = 16


class Files:
    def __init__(self, database: Database, config: Config) -> None:
        self._database = database
        self._max_bytes, self._timeout_s = config.billing.max_file_bytes, config.server.client_timeout_s

    async def upload(self, request: web.Request, call: Call) -> Json:
        if (request.content_length or 0) > self._max_bytes + FORM_BYTES:
            raise too_large(self._max_bytes)
        try:
            fields, filename = await self._read_form(request)
        except TimeoutError:
            raise too_slow(self._timeout_s) from None
        except (ValueError, KeyError, AssertionError, RuntimeError, HttpProcessingError, web.RequestPayloadError):
            raise invalid(
                "The body must be multipart/form-data with 'file' and 'purpose'.", code="invalid_body"
            ) from None
        for name in ("file", "purpose"):
            if name not in fields:
                raise missing(name)
        if fields["purpose"] != b"batch":
            raise invalid("The only 'purpose' that is supported is 'batch'.", "purpose")
        return await self._database.write(files.store_file, call.account.name, filename, "batch", bytes(fields["file"]))

    async def _read_form(self, request: web.Request) -> tuple[dict[str | None, bytearray], str]:
        fields: dict[str | None, bytearray] = {}
        filename, form = "upload.jsonl", await request.multipart()
        async with asyncio.timeout(self._timeout_s) as timeout:
            for _ in range(MAX_FIELDS):
                part = await form.next()
                if not isinstance(part, BodyPartReader):
                    break
                content = fields[part.name] = bytearray()
                limit = self._max_bytes if part.name == "file" else FORM_BYTES
                while chunk := await part.read_chunk(1 << 18):
                    content += chunk
                    if len(content) > limit:
                        raise too_large(limit)
                    timeout.reschedule(asyncio.get_running_loop().time() + self._timeout_s)
                if part.name == "file" and part.filename:
                    filename = part.filename[:255].encode(errors="replace").decode()
        return fields, filename

    async def listing(self, request: web.Request, call: Call) -> Json:
        query, size = request.query, page_size(request, 10_000, 10_000)
        wanted = (query.get("purpose"), query.get("after"), size + 1, query.get("order") == "asc")
        return page(await self._database.read(files.list_files, call.account.name, *wanted), size)

    async def retrieve(self, request: web.Request, call: Call) -> Json:
        return await self._database.read(files.find_file, call.account.name, request.match_info["id"])

    async def content(self, request: web.Request, call: Call) -> web.Response:
        file = await self._database.read(files.find_file, call.account.name, request.match_info["id"], "content")
        headers = {"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff"}
        return web.Response(body=file["content"], headers=headers)

    async def delete(self, request: web.Request, call: Call) -> Json:
        await self._database.write(files.delete_file, call.account.name, request.match_info["id"])
        return {"id": request.match_info["id"], "object": "file", "deleted": True}
