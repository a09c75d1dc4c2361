"""One HTTP response as it comes in. This is the timing path: it takes the framing off and keeps the bytes."""

import time
import zlib
from collections.abc import Callable

import httptools
from gevent.event import Event

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.wire.budget import UNCAPPED_TOKENS
from inferproof.wire.client import MAX_REPLY_BYTES

_MOST_HEADER_BYTES = 1 << 18
_FRAMING_EVENTS = 8  # of a stream, which hold no token
_BYTES_PER_TOKEN = 1024  # an event's envelope and more


class PutOff(float):
    """The time of a read that was put off, and so holds tokens that came earlier."""


class Response:
    """Its `on_` methods are the parser's callbacks. Times are seconds after `started_s`.

    When a stream has run past its cap, `may_go_on` is given its tokens so far, and gives how many it may have in all.
    """

    def __init__(self, request: Request, due_s: float | None, may_go_on: Callable[[int], int] | None = None) -> None:
        unix_now, now = time.time(), time.monotonic()
        self.started_s = now if due_s is None else min(now, due_s)
        self.unix_time = unix_now - (now - self.started_s)
        self.request = request
        self.at_s = 0.0  # of the latest read
        self.moments: dict[str, float] = {}
        self.ending: Ending | None = None
        self.reusable = False
        self.finished = Event()
        self._problem = ""
        self._status: int | None = None
        self._headers: list[tuple[str, str]] = []
        self._pieces: list[bytes] = []  # of the read that is being parsed
        self.on_body = self._pieces.append
        self.reads: list[tuple[float, bytes]] = []
        self.events = self.latest_events = 0  # in all the reads, and in the last
        self.opening_events: int | None = None  # before the first token, once it is skimmed
        self._complete = self._runs_until_close = False
        self._inflater: zlib._Decompress | None = None
        prompt = request.prompt
        self.cap = prompt.cap or UNCAPPED_TOKENS
        tokens = self.cap * prompt.n
        self.wanted_events = (request.leave_after_events or tokens + _FRAMING_EVENTS) if prompt.stream else 0
        self._most_bytes = max(MAX_REPLY_BYTES, tokens * _BYTES_PER_TOKEN, len(request.body) * _BYTES_PER_TOKEN)
        self._bytes_left = _MOST_HEADER_BYTES
        self._paid_tokens, self._may_go_on = tokens, may_go_on if prompt.stream else None
        self._most_tokens = tokens * 4 + 1024 if prompt.stream else self._most_bytes
        self._leave_at = request.leave_after_events or self._most_bytes
        self._parser = httptools.HttpResponseParser(self)

    def now(self) -> float:
        return time.monotonic() - self.started_s

    def feed(self, data: bytes, put_off: bool) -> None:
        body = b""
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.end(Ending.BROKEN, f"not valid HTTP: {error.__context__ or error}")
        if self._pieces:
            body = b"".join(self._pieces)
            self._pieces.clear()
            if self._inflater:
                body = data = self._inflate(self._inflater, body)
        self._bytes_left -= len(data)
        self.latest_events = body.count(b"data:")
        if body:
            self.events += self.latest_events
            self.reads.append((PutOff(self.at_s) if put_off else self.at_s, body))
        tokens = self.events - _FRAMING_EVENTS
        if self._complete:
            self.end(Ending.COMPLETE if self._bytes_left >= 0 else Ending.OVERRUN)
        elif self._bytes_left < 0 or tokens > self._most_tokens:
            self.end(Ending.OVERRUN)
        elif self.events >= self._leave_at and self._status == 200:
            self.end(Ending.LEFT)
        elif tokens > self._paid_tokens and self._may_go_on and not self.ending:
            self._paid_tokens = self._may_go_on(tokens)
            if tokens > self._paid_tokens:
                self.end(Ending.LEFT)

    def _inflate(self, inflater: "zlib._Decompress", packed: bytes) -> bytes:
        try:
            return inflater.decompress(packed, max(self._bytes_left, 0) + 1)
        except zlib.error as error:
            self.end(Ending.BROKEN, f"not valid HTTP: {error}")
            return b""

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.decode("latin-1").lower(), value.decode("latin-1").strip()))

    def on_headers_complete(self) -> None:
        status, headers = self._parser.get_status_code(), dict(self._headers)
        if status < 200:
            self._headers.clear()
            return
        self._status, self.moments["headers_s"], self._bytes_left = status, self.at_s, self._most_bytes
        self._runs_until_close = "content-length" not in headers and "transfer-encoding" not in headers
        if headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate"):
            self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)

    def on_message_complete(self) -> None:
        if self._status is not None and not self._complete:
            self._complete, self.reusable = True, self._parser.should_keep_alive()

    def closed(self) -> None:
        if self._runs_until_close:
            self.end(Ending.COMPLETE)
        else:
            self.end(Ending.BROKEN, f"the connection closed {'in mid-reply' if self._status else 'without a reply'}")

    def end(self, ending: Ending, problem: str = "") -> None:
        if self.ending is None:
            self.ending, self._problem = ending, problem
            self.moments["ended_s"] = self.at_s if ending is Ending.COMPLETE else self.now()
            self.finished.set()

    def exchange(self) -> Exchange:
        del self._parser  # it refers back to us, and the cycle would keep the reads until the next collection
        return Exchange(
            self.request,
            self.started_s,
            ending=self.ending or Ending.LEFT,
            status=self._status,
            headers=tuple(self._headers),
            reads=tuple(self.reads),
            problem=self._problem,
            unix_time=self.unix_time,
            **self.moments,
        )
