"""One request from the gateway to the upstream: the means to answer it, and the record of what was sent."""

import re
import secrets
import time
from typing import NoReturn

from aiohttp import web

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.route import Route

EVENT_STREAM = "text/event-stream"
_MARKER = re.compile(rb"ref-[a-p]{12}")


def new_marker() -> str:
    """Goes into a prompt. It ties the gateway's attempts to the client's call, and keeps any cache from answering."""
    return "ref-" + "".join(secrets.choice("abcdefghijklmnop") for _ in range(12))


class AttemptEnded(Exception):
    """The attempt has been answered, or given up."""


class Attempt:
    def __init__(self, incoming: web.BaseRequest, route: Route, body: bytes, replica: int) -> None:
        self.route, self.replica = route, replica
        self.request_id = incoming.headers.get("x-request-id", "")
        self.request = Request("POST", route.path, body)
        found = _MARKER.search(body)
        self.marker = found[0].decode() if found else ""
        self.response = web.StreamResponse()
        self.ending: Ending | None = None
        self._incoming = incoming
        self._started_s, self._unix_time = time.monotonic(), time.time()
        self._head_s: float | None = None
        self._ended_s = 0.0
        self._writes: list[tuple[float, bytes]] = []

    def _now(self) -> float:
        return time.monotonic() - self._started_s

    async def begin(self, status: int, headers: dict[str, str]) -> None:
        if not self.response.prepared:
            self.response.set_status(status)
            self.response.headers.update(headers)
            await self.response.prepare(self._incoming)
            self._head_s = self._now()

    async def write(self, data: bytes) -> None:
        """Recorded first: the client's thread may have the reply, and ask for this record, before the write returns."""
        self._writes.append((self._now(), data))
        try:
            await self.response.write(data)
        except ConnectionError:
            self._writes.pop()
            raise

    async def answer(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> NoReturn:
        await self.begin(
            status, {"content-type": "application/json", "content-length": str(len(body))} | (headers or {})
        )
        await self.write(body)
        await self.finish()

    async def finish(self) -> NoReturn:
        self.end(Ending.COMPLETE)
        await self.response.write_eof()
        raise AttemptEnded

    def hang_up(self) -> NoReturn:
        self.end(Ending.BROKEN)
        if self._incoming.transport is not None:
            self._incoming.transport.close()
        raise AttemptEnded

    def end(self, ending: Ending) -> None:
        if self.ending is None:
            self._ended_s, self.ending = self._now(), ending

    def exchange(self) -> Exchange:
        """As the upstream saw it. LEFT means that the gateway hung up, and TIMEOUT that the attempt still runs."""
        ending, begun = self.ending, self._head_s is not None
        return Exchange(
            self.request,
            self._started_s,
            self._now() if ending is None else self._ended_s,
            ending or Ending.TIMEOUT,
            status=self.response.status if begun else None,
            headers=tuple((name.lower(), value) for name, value in self.response.headers.items()) if begun else (),
            reads=tuple(self._writes),
            headers_s=self._head_s,
            unix_time=self._unix_time,
        )
