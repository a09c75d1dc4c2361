"""One HTTP call to one replica, with a limit on every wait."""

import asyncio
import contextlib
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import aiohttp
import orjson

from inferproof_reference import config
from inferproof_reference.balancer import Replica
from inferproof_reference.call import Json, json_object
from inferproof_reference.upstream import errors
from inferproof_reference.upstream.bypass import Bypass
from inferproof_reference.upstream.errors import EngineDown

MAX_EVENT_BYTES = 8 << 20
MAX_BODY_BYTES = 256 << 20
MAX_ERROR_BYTES = 64 << 10
# Reading from the engine pauses at about twice this, which is how a slow client holds the engine back.
READ_BUFFER_BYTES = 16 << 10
# Below the 5 s after which uvicorn drops an idle connection.
KEEP_ALIVE_S = 4.0
CR, LF = b"\r\n"  # as numbers, which `in` finds several times faster
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


def open_session(settings: config.Upstream) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S),  # the router is the only queue
        timeout=aiohttp.ClientTimeout(total=None, connect=settings.connect_timeout_s),
        headers={"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "inferproof"},
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=READ_BUFFER_BYTES,
    )


class EngineCall:
    """A context manager. Leaving it early closes the connection, which is how an engine is told to stop."""

    def __init__(self, session: aiohttp.ClientSession, timeouts: config.Upstream, prompt_param: str) -> None:
        self._session, self._timeouts, self._prompt_param = session, timeouts, prompt_param
        self._loop = asyncio.get_running_loop()
        self._reply: aiohttp.ClientResponse
        self._bypass: Bypass | None = None
        self._partial = b""
        self._limit_s = timeouts.first_byte_timeout_s
        self._waiting_since: float | None = self._loop.time()
        self._timeout = asyncio.timeout(None)
        self._opened = self._ended = False
        self.streamed, self.stage = False, "prefill"

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._timer = self._loop.call_later(self._limit_s, self._check_silence)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        if self._bypass:
            self._bypass.remove()
        if self._opened:
            self._reply.release()
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise EngineDown(f"sent nothing for {self._limit_s:g} s", 504) from None

    def first_token_came(self) -> None:
        self.stage, self._limit_s = "decode", self._timeouts.idle_timeout_s
        self._timer.cancel()
        self._timer = self._loop.call_later(self._limit_s, self._check_silence)

    def offer_events(self, take: Callable[[Json], bool]) -> None:
        """While `receive` waits, `take` sees each event that comes alone. One that it accepts is never received."""

        def offer(payload: bytes) -> bool:
            self._waiting_since = self._loop.time()
            return take(self._parse(payload))

        if (connection := self._reply.connection) and connection.transport:
            self._bypass = Bypass(connection.transport, self._reply.content, offer)

    def _check_silence(self) -> None:
        # One timer that looks at the clock now and then costs far less than a new timer for every token.
        waited = 0.0 if self._waiting_since is None else self._loop.time() - self._waiting_since
        if waited >= self._limit_s:
            self._timeout.reschedule(0)
        else:
            self._timer = self._loop.call_later(self._limit_s - waited, self._check_silence)

    async def send(self, replica: Replica, path: str, body: Json, request_id: str) -> None:
        url, headers = f"{replica.settings.url}/{path}", {"x-request-id": request_id, **replica.headers}
        try:
            self._reply = await self._session.post(url, data=orjson.dumps(body), headers=headers, allow_redirects=False)
        except (aiohttp.ClientConnectorError, TimeoutError):
            raise EngineDown("cannot be reached", 503) from None
        except (aiohttp.ClientError, OSError):
            raise EngineDown("closed the connection without a reply") from None
        self._opened = True
        if self._reply.status != 200:
            error = json_object(await self._read_body(MAX_ERROR_BYTES)) or {}
            retry_after = self._reply.headers.get("Retry-After")
            raise errors.from_body(error, self._prompt_param, self._reply.status, retry_after)
        self.streamed = self._reply.headers.get("Content-Type", "").lower().startswith("text/event-stream")

    async def receive(self) -> list[Json]:
        """The events that have arrived, or the whole body as one event. Empty at the end of the reply."""
        events: list[Json] = []
        self._waiting_since = self._waiting_since or self._loop.time()
        try:
            while not events and not self._ended:
                if self.streamed:
                    events = self._split(await self._read_stream())
                else:
                    events, self._ended = [self._parse(await self._read_body(MAX_BODY_BYTES))], True
        except BROKEN:
            raise EngineDown("broke off its reply") from None
        self._waiting_since = None  # time spent writing to a slow client is not the engine's
        return events

    async def _read_stream(self) -> bytes:
        if self._bypass is None:
            return await self._reply.content.readany()
        self._bypass.open = not self._partial
        try:
            return await self._reply.content.readany()
        finally:
            self._bypass.open = False

    async def _read_body(self, limit: int) -> bytes:
        body = bytearray()
        with contextlib.suppress(*BROKEN):  # what has come then fails to parse
            while len(body) <= limit and (data := await self._reply.content.readany()):
                body += data
        return bytes(body)

    def _split(self, data: bytes) -> list[Json]:
        if not data:
            self._ended = True
            return []
        data = self._partial + data
        if CR in data:
            # A CR at the very end may be half of a CRLF; only after another line end is it surely a blank line.
            held = data.endswith(b"\r") and not data.endswith((b"\r\r", b"\n\r"))
            data = data[: len(data) - held].replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\r" * held
        *blocks, self._partial = data.split(b"\n\n")
        if len(self._partial) > MAX_EVENT_BYTES:
            raise EngineDown("sent an event without an end")
        events = []
        for block in blocks:
            payload = block[6:] if block.startswith(b"data: ") and LF not in block else _payload(block)
            if payload == b"[DONE]":
                self._ended = True
                break
            if payload:
                events.append(self._parse(payload))
        return events

    def _parse(self, payload: bytes) -> Json:
        try:
            event: Any = orjson.loads(payload)
        except orjson.JSONDecodeError:
            event = None
        return event if isinstance(event, dict) else {"error": {"code": 502}}


def _payload(block: bytes) -> bytes:
    lines = block.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    if problem := next((line[6:] for line in lines if line.startswith(b"error:")), None):  # not SSE, but in use
        return b'{"error":%s}' % problem
    return b"\n".join(line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")).strip()
