"""Sends a Request and records the same Exchange as wire.client, for a fraction of the processor time."""

import errno
import time
from collections import deque
from collections.abc import Callable, Hashable

import gevent
import httpx

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.load.open_files import most_connections
from inferproof.load.sending.connection import Connection
from inferproof.load.sending.dialing import Dialer
from inferproof.load.sending.response import Response
from inferproof.load.sending.skimming import Skimming
from inferproof.target import Target
from inferproof.wire.client import CONNECT_TIMEOUT_S, DEFAULT_TIMEOUT_S, IDLE_S, OWN_HEADERS

_HEAD_LIFETIME_S = 5.0  # a key from api_key_command changes
_MOST_HEADS = 1024  # a header may name a session
_SLOWEST_TOKEN_S = 0.1
_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL)


class OutOfSockets(Exception):
    """This machine could not open one more connection. That is no fault of the target's."""


class Transport:
    """It opens a connection whenever none is idle, so no call queues. It retries nothing that the server read."""

    def __init__(self, target: Target, timeout_s: float | None = None, skimming: Skimming | None = None) -> None:
        self._skimming = skimming
        self._target, self._timeout_s, self._dialer = target, timeout_s, Dialer(target)
        self._idle: deque[Connection] = deque()
        self._calls, self._most_calls = 0, most_connections()
        self.resent = 0  # calls that met a kept-alive connection as it closed
        self.opening = 0  # connections in their handshake
        self._heads: dict[Hashable, tuple[float, bytes]] = {}

    def send(
        self, request: Request, due_s: float | None = None, may_go_on: Callable[[int], int] | None = None
    ) -> Exchange:
        """Timed from `due_s`, if that has passed. Killing the greenlet abandons the call, which then ends as `left`."""
        if self._calls >= self._most_calls:
            raise OutOfSockets
        message = b"%s%d\r\n\r\n%s" % (self._head(request), len(request.body), request.body)
        timeout_s = self._timeout_s or DEFAULT_TIMEOUT_S + (request.cap or 0) * _SLOWEST_TOKEN_S
        connection = self._reuse()
        response = Response(request, due_s, may_go_on)
        self._calls += 1
        try:
            with gevent.Timeout(timeout_s):
                connection = connection or self._open(response)
                if connection:
                    connection.call(message, response)
                if connection and "connected_s" not in response.moments and connection.never_read(response):
                    self.resent += 1
                    response = Response(request, response.started_s, may_go_on)
                    if connection := self._open(response):
                        connection.call(message, response)
        except gevent.Timeout:
            ending = Ending.TIMEOUT if connection else Ending.NO_CONNECTION
            response.end(ending, f"not finished after {timeout_s:g} s")
        except gevent.GreenletExit:
            if connection:
                connection.end_pause()
            response.end(Ending.LEFT)
        finally:
            self._calls -= 1
        if connection and connection.open and response.reusable and "sent_s" in response.moments:
            self._idle.append(connection)
        elif connection:
            connection.close()
        return response.exchange()

    def _reuse(self) -> Connection | None:
        stale_s = time.monotonic() - IDLE_S
        while self._idle and self._idle[0].idle_since_s < stale_s:
            self._idle.popleft().close()
        while self._idle:
            if (connection := self._idle.pop()).still_open():
                return connection
        return None

    def _open(self, response: Response) -> Connection | None:
        connection = None
        self.opening += 1
        try:
            with gevent.Timeout(CONNECT_TIMEOUT_S, TimeoutError(f"no connection after {CONNECT_TIMEOUT_S:g} s")):
                connection = Connection(self._dialer.connect(), self._skimming)
                response.moments["connected_s"] = response.now()
                if self._dialer.tls:
                    connection.secure(self._dialer.tls, self._dialer.host)
                    response.moments["secured_s"] = response.now()
                return connection
        except BaseException as error:
            if connection:
                connection.close()
            if not isinstance(error, OSError):
                raise
            if error.errno in _OUR_OWN_LIMITS:
                raise OutOfSockets from error
            response.end(Ending.NO_CONNECTION, str(error))
            return None
        finally:
            self.opening -= 1

    def _head(self, request: Request) -> bytes:
        """The request line and the headers, up to the value of content-length."""
        kind = request.path, request.key, request.key_header, request.headers
        made_s, head = self._heads.get(kind, (0.0, b""))
        if not head or time.monotonic() - made_s > _HEAD_LIFETIME_S:
            url, dialer = httpx.URL(self._target.url(request.path)), self._dialer
            headers = {
                "host": url.netloc.decode(),
                **OWN_HEADERS,
                "accept-encoding": "gzip, deflate",
                "content-type": "application/json",
            }
            given = (*self._target.headers(request.key, request.key_header).items(), *request.headers)
            headers |= {name.lower(): value for name, value in given}
            headers |= dialer.proxy_headers if dialer.forwards else {}
            lines = [f"POST {url if dialer.forwards else url.raw_path.decode()} HTTP/1.1"]
            lines += [f"{name}: {value}" for name, value in headers.items()]
            head = "\r\n".join([*lines, "content-length: "]).encode()
            if len(self._heads) >= _MOST_HEADS:
                self._heads.clear()
            self._heads[kind] = time.monotonic(), head
        return head

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
