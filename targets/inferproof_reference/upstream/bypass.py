"""A token that comes alone skips aiohttp's parser and the waking of a task: a quarter of what it would cost."""

import asyncio
import re
from collections.abc import Callable
from typing import cast

import aiohttp

_ONE_EVENT = re.compile(rb"([0-9a-fA-F]+)\r\n(data: (.*)\n\n)\r\n")  # as one chunk of HTTP
_CHUNK_END = b"\n\n\r\n"


class Bypass(asyncio.Protocol):
    """Stands before aiohttp's protocol until the reply ends. aiohttp never learns of an event that `take` accepts."""

    def __init__(self, transport: asyncio.Transport, body: aiohttp.StreamReader, take: Callable[[bytes], bool]) -> None:
        self._transport, self._take = transport, take
        self._usual = cast(asyncio.Protocol, transport.get_protocol())
        self._between_chunks = False
        self.open = False  # all that came before has been dealt with
        transport.set_protocol(self)
        body.on_eof(self.remove)  # the connection goes back to the pool

    def data_received(self, data: bytes) -> None:
        event = self.open and self._between_chunks and _ONE_EVENT.fullmatch(data)
        if event and int(event[1], 16) == len(event[2]) and self._take(event[3]):
            return
        self.open, self._between_chunks = False, data.endswith(_CHUNK_END)
        self._usual.data_received(data)

    def eof_received(self) -> bool | None:
        return self._usual.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._usual.connection_lost(error)

    def pause_writing(self) -> None:
        self._usual.pause_writing()

    def resume_writing(self) -> None:
        self._usual.resume_writing()

    def remove(self) -> None:
        self._take = lambda _: False  # it refers back to the whole call, which would wait for the collector
        if not self._transport.is_closing() and self._transport.get_protocol() is self:
            self._transport.set_protocol(self._usual)
