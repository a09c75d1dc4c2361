"""A reply as server-sent events. The 200 waits for the first token, so an earlier failure is a true HTTP error."""

import asyncio
import contextlib
from collections.abc import Awaitable

from aiohttp import web

from inferproof_reference.call import Delta
from inferproof_reference.config import Server
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.refusals import from_exception
from inferproof_reference.routes.operation import TextOperation

HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
KEEP_ALIVE = b": keep-alive\n\n"


class EventStream:
    def __init__(self, request: web.Request, operation: TextOperation, settings: Server) -> None:
        self._request, self._operation, self._settings = request, operation, settings
        self._call, self._loop = operation.call, asyncio.get_running_loop()
        self._response: web.StreamResponse | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._filler: asyncio.Task[None] | None = None
        self._last_write = self._loop.time()
        self._writers, self._chunked = 0, False

    async def serve(self, pipeline: Pipeline) -> web.StreamResponse:
        try:
            return await self._finish(await self._relay(pipeline))
        finally:
            for pending in (self._timer, self._filler):
                if pending:
                    pending.cancel()

    async def _relay(self, pipeline: Pipeline) -> bytes:
        """Send the deltas, and return what ends the stream."""
        operation = self._operation
        try:
            await pipeline.generate(self._call, operation.job, self)
        except ConnectionError:
            raise
        except Exception as error:
            if self._response is None:
                raise
            failure = self._call.failure = from_exception(error)
            return self._timing_comment() + operation.failure(failure)
        closing, timing = operation.closing(), self._timing_comment()
        return closing + timing + operation.terminator if operation.terminator else timing + closing

    def _timing_comment(self) -> bytes:
        if not self._settings.timing_headers:
            return b""
        return b": server-timing: %b\n\n" % self._call.clock.server_timing(self._call.failure).encode()

    def send(self, deltas: list[Delta]) -> Awaitable[None]:
        return self._write(b"".join(map(self._operation.events, deltas)))

    def send_at_once(self, delta: Delta) -> bool:
        transport = self._request.transport
        if not (self._chunked and transport) or transport.is_closing() or transport.get_write_buffer_size():
            return False
        if data := self._operation.events(delta):
            self._last_write = self._loop.time()
            transport.write(b"%x\r\n%b\r\n" % (len(data), data))
        return True

    async def _open(self) -> web.StreamResponse:
        response = self._response = web.StreamResponse(headers=HEADERS | self._call.headers)
        if self._settings.timing_headers:
            response.headers["Server-Timing"] = self._call.clock.server_timing(None)
        await response.prepare(self._request)
        self._chunked = "Transfer-Encoding" in response.headers  # not for HTTP/1.0
        return response

    async def _write(self, data: bytes) -> None:
        response = await self._open() if self._response is None else self._response
        if data:
            self._last_write = self._loop.time()
            self._writers += 1
            try:
                await response.write(data)  # waits while the client is behind, which in turn holds the engine back
            finally:
                self._writers -= 1

    async def _finish(self, data: bytes) -> web.StreamResponse:
        response = await self._open() if self._response is None else self._response
        self._last_write, self._writers = self._loop.time(), 1
        await response.write_eof(data)
        return response

    def keep_alive(self) -> None:
        if self._timer is None:
            self._timer = self._loop.call_later(self._settings.keep_alive_s, self._check_silence)

    def _check_silence(self) -> None:
        silent_s, interval_s = self._loop.time() - self._last_write, self._settings.keep_alive_s
        self._timer = self._loop.call_later(
            interval_s - silent_s if silent_s < interval_s else interval_s, self._check_silence
        )
        if self._writers:
            if silent_s >= self._settings.client_timeout_s and self._request.transport:
                self._request.transport.abort()  # it has stopped reading, and would hold its slot for good
        elif silent_s >= interval_s:
            self._filler = asyncio.create_task(self._fill())

    async def _fill(self) -> None:
        with contextlib.suppress(ConnectionError):
            if not self._writers:
                await self._write(KEEP_ALIVE)
