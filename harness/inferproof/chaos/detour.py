"""Sending a target's calls through Toxiproxy. The Host header and the certificate stay the target's own."""

from collections.abc import Callable, Iterator
from typing import Any

import httpx

from inferproof.chaos.moment import Moment
from inferproof.chaos.toxiproxy import Address
from inferproof.target import Target
from inferproof_base.errors import ConfigError


def first_hop(target: Target) -> Address:
    """Where the target's connections go: to its HTTP proxy if it has one."""
    if target.proxy and target.proxy.scheme != "http":
        raise ConfigError("Faults cannot be injected before an https:// proxy.", fix="Name an http:// proxy.")
    url = target.proxy or httpx.URL(target.base_url)
    return Address(url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80))


class Detour(httpx.BaseTransport):
    """Each call gets a connection of its own, so that a fault that counts bytes treats all calls alike."""

    def __init__(self, target: Target, entrance: Address) -> None:
        self.on_moment: Callable[[Moment], None] = lambda moment: None
        self._entrance: dict[str, Any] = entrance._asdict()
        self._proxy = target.proxy
        self._transport = httpx.HTTPTransport(
            verify=target.tls or False,
            proxy=self._proxy.copy_with(**self._entrance) if self._proxy else None,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        callers_trace = request.extensions.get("trace")

        def trace(event: str, details: dict[str, Any]) -> None:
            if callers_trace:
                callers_trace(event, details)
            if event.endswith("receive_response_headers.started") and details["request"].method != b"CONNECT":
                self.on_moment(Moment.BEFORE_FIRST_TOKEN)

        url, extensions = request.url, {**request.extensions, "trace": trace}
        if self._proxy is None:
            url, extensions["sni_hostname"] = url.copy_with(**self._entrance), url.raw_host.decode()
        response = self._transport.handle_request(
            httpx.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)
        )
        self.on_moment(Moment.AFTER_HEADERS)
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _Watched(response.stream, self.on_moment)
        return response

    def close(self) -> None:
        self._transport.close()


class _Watched(httpx.SyncByteStream):
    def __init__(self, stream: httpx.SyncByteStream, on_moment: Callable[[Moment], None]) -> None:
        self._stream, self._on_moment = stream, on_moment

    def __iter__(self) -> Iterator[bytes]:
        events = 0
        for data in self._stream:
            yield data
            events += data.count(b"data:")
            if events > 1:  # the first may hold only the role
                self._on_moment(Moment.MID_STREAM)

    def close(self) -> None:
        self._stream.close()
