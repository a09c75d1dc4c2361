"""One HTTP response as it comes in. This is the timing path: it takes the framing off and keeps the bytes."""

import time
import zlib
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, repeat

import httptools
from gevent.event import Event

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.wire.budget import UNCAPPED_TOKENS
from inferproof.wire.client import MAX_REPLY_BYTES

_MOST_HEADER_BYTES = 1 << 18
_FRAMING_EVENTS = 8  # of a stream, which hold no token
_BYTES_PER_TOKEN = 1024  # an event's envelope and more

Mark = tuple[float, int, int, bool]  # a read: its time, the pieces and the events so far, and whether it was put off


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
        self.pieces: list[bytes] = []  # of the body, as the server wrote them if it is `chunked`
        self.on_body = self.pieces.append
        self.marks: list[Mark] = []
        self.paced_since: Mark | None = None  # once it is skimmed: a read from its first tokens
        self.chunked = self._complete = False
        self._inflater: zlib._Decompress | None = None
        self._runs_until_close = False
        self.cap = request.cap or UNCAPPED_TOKENS
        tokens = self.cap * request.choice_count
        self.most_wanted = request.leave_after_events or tokens  # of the events
        self._most_bytes = max(MAX_REPLY_BYTES, tokens * _BYTES_PER_TOKEN, len(request.body) * _BYTES_PER_TOKEN)
        self._bytes_left = _MOST_HEADER_BYTES
        self._events, self._paid_events, self._may_go_on = -_FRAMING_EVENTS, tokens, may_go_on
        self._most_events = tokens * 4 + 1024 if request.streams else self._most_bytes
        self._leave_at = (request.leave_after_events or self._most_bytes) - _FRAMING_EVENTS
        self._parser = httptools.HttpResponseParser(self)

    def now(self) -> float:
        return time.monotonic() - self.started_s

    def feed(self, data: bytes, put_off: bool) -> None:
        pieces, before = self.pieces, len(self.pieces)
        try:
            self._parser.feed_data(data)
            if self._inflater:
                data = self._inflate(self._inflater, before)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, zlib.error) as error:
            self.end(Ending.BROKEN, f"not valid HTTP: {error.__context__ or error}")
        self._bytes_left -= len(data)
        if len(pieces) > before:
            self._events += data.count(b"data:")
            self.marks.append((self.at_s, len(pieces), self._events + _FRAMING_EVENTS, put_off))
        if self._complete:
            self.end(Ending.COMPLETE if self._bytes_left >= 0 else Ending.OVERRUN)
        elif self._bytes_left < 0 or self._events > self._most_events:
            self.end(Ending.OVERRUN)
        elif self._events >= self._leave_at and self._status == 200:
            self.end(Ending.LEFT)
        elif self._events > self._paid_events and self._may_go_on and self.request.streams and not self.ending:
            self._paid_events = self._may_go_on(self._events)
            if self._events > self._paid_events:
                self.end(Ending.LEFT)

    def _inflate(self, inflater: "zlib._Decompress", start: int) -> bytes:
        packed = b"".join(self.pieces[start:])
        self.pieces[start:] = [inflater.decompress(packed, max(self._bytes_left, 0) + 1)] if packed else []
        return self.pieces[-1] if packed else b""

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
        else:
            self.chunked = "transfer-encoding" in headers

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

    def _times_s(self) -> list[float]:
        """Of the pieces. A read has the stamp of its last; if it was put off, the others kept the stream's pace."""
        times_s: list[float] = []
        pace_s = 0.0
        if since := self.paced_since:
            latest = max(self.marks[-2], self.marks[self.marks.index(since) + 1])  # the last read may hold no token
            pace_s = (latest[0] - since[0]) / (latest[1] - since[1])
        for at_s, end, _, put_off in self.marks:
            if put_off and (count := end - len(times_s)) > 1:
                paced_s = list(accumulate(repeat(pace_s, count - 1), initial=times_s[-1]))
                times_s += paced_s[1 : bisect_right(paced_s, at_s)]
            times_s += [at_s] * (end - len(times_s))
        return times_s

    def exchange(self) -> Exchange:
        del self._parser  # it refers back to us, and the cycle would keep the reads until the next collection
        return Exchange(
            self.request,
            self.started_s,
            ending=self.ending or Ending.LEFT,
            status=self._status,
            headers=tuple(self._headers),
            reads=tuple(zip(self._times_s(), self.pieces, strict=True)),
            problem=self._problem,
            unix_time=self.unix_time,
            **self.moments,
        )
