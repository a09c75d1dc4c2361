"""Sends a Request over httpx and records the Exchange, in bounded time and memory."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, Self

import httpx

from inferproof import __version__
from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.target import Target
from inferproof.wire.budget import Budget

DEFAULT_TIMEOUT_S = 120.0
CONNECT_TIMEOUT_S = 10.0
IDLE_S = 1.5  # shorter than any server's own limit, so that a stale connection is never blamed on it
MAX_REPLY_BYTES = 8 << 20
OWN_HEADERS = {"user-agent": f"inferproof/{__version__}", "accept": "application/json"}
_MAX_READS = 200_000
_DATA_LINE = re.compile(rb"(?:^|[\r\n])data:")
_MOMENTS = {
    "connect_tcp.complete": "connected_s",
    "start_tls.complete": "secured_s",
    "send_request_body.complete": "sent_s",
}


@dataclass
class _Recording:
    started_s: float = field(default_factory=time.monotonic)
    fields: dict[str, Any] = field(default_factory=dict)
    reads: list[tuple[float, bytes]] = field(default_factory=list)

    def now(self) -> float:
        return time.monotonic() - self.started_s

    def trace(self, event: str, _: object) -> None:
        if moment := _MOMENTS.get(event.partition(".")[2]):
            self.fields[moment] = self.now()


class Client:
    """Safe to share between threads. It follows no redirect and keeps no cookie, so a key goes nowhere else."""

    def __init__(
        self, target: Target, budget: Budget | None = None, *, transport: httpx.BaseTransport | None = None
    ) -> None:
        self.target, self.budget = target, budget or Budget()
        self.listeners: list[Callable[[Exchange], None]] = []
        self._http = httpx.Client(
            verify=target.tls or False,
            transport=transport,
            proxy=None if transport else target.proxy,
            trust_env=False,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=IDLE_S),
            headers=OWN_HEADERS,
        )

    def send(self, request: Request, *, timeout_s: float | None = None, reserve: int | None = None) -> Exchange:
        """One attempt. A transport failure is recorded, not raised. `reserve` replaces the budget's worst case."""
        reserved = self.budget.worst_case(request) if reserve is None else reserve
        self.budget.reserve(reserved)
        exchange = None
        try:
            exchange = self._call(request, timeout_s or self.target.profile.timeout_s or DEFAULT_TIMEOUT_S)
            for listener in self.listeners:
                listener(exchange)
            return exchange
        finally:
            self.budget.settle(exchange, reserved)

    def _call(self, request: Request, timeout_s: float) -> Exchange:
        headers = httpx.Headers({"content-type": "application/json"} if request.body else {})
        headers.update(self.target.headers(request.key, request.key_header))
        headers.update(httpx.Headers(request.headers, encoding="utf-8"))
        outgoing = self._http.build_request(
            request.method,
            self.target.url(request.path),
            content=iter([request.body]) if "transfer-encoding" in headers else request.body,
            headers=headers,
            timeout=httpx.Timeout(timeout_s, connect=min(timeout_s, CONNECT_TIMEOUT_S)),
        )
        unix_time, recording, problem = time.time(), _Recording(), ""
        outgoing.extensions["trace"] = recording.trace
        try:
            response = self._http.send(outgoing, stream=True)
            try:
                self._record_head(response, recording)
                ending = _read_body(request, response, recording, timeout_s, self.budget.uncapped_tokens)
            finally:
                response.close()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            ending, problem = Ending.NO_CONNECTION, str(error) or type(error).__name__
        except httpx.TimeoutException:
            ending = Ending.TIMEOUT
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            ending, problem = Ending.BROKEN, str(error) or type(error).__name__
        return Exchange(
            request,
            recording.started_s,
            recording.now(),
            ending,
            reads=tuple(recording.reads),
            problem=f"not finished after {timeout_s:.0f} s" if ending is Ending.TIMEOUT else problem,
            unix_time=unix_time,
            **recording.fields,
        )

    def _record_head(self, response: httpx.Response, recording: _Recording) -> None:
        recording.fields |= {"headers_s": recording.now(), "status": response.status_code}
        recording.fields["headers"] = tuple(response.headers.multi_items())
        for cookie in response.headers.get_list("set-cookie"):
            self.target.redactor.add(cookie.partition(";")[0].partition("=")[2])

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _read_body(
    request: Request, response: httpx.Response, recording: _Recording, timeout_s: float, uncapped: int
) -> Ending:
    # Room for events without a token, and for reasoning that the cap does not count.
    most_events = (request.cap or uncapped) * request.choice_count * 4 + 1024
    size = events = 0
    tail = b""
    for data in response.iter_bytes():
        recording.reads.append((recording.now(), data[: MAX_REPLY_BYTES - size]))
        size += len(data)
        if request.streams:
            events += len(_DATA_LINE.findall(tail + data)) - len(_DATA_LINE.findall(tail))
            tail = (tail + data)[-6:]
        if request.leave_after_events is not None and events >= request.leave_after_events:
            return Ending.LEFT
        if size > MAX_REPLY_BYTES or events > most_events or len(recording.reads) > _MAX_READS:
            return Ending.OVERRUN
        if recording.now() > timeout_s:
            return Ending.TIMEOUT
    return Ending.COMPLETE
