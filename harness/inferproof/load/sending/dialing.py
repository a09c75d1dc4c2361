"""Opening a connection: directly or through a proxy, with or without TLS."""

import _socket
import base64
import contextlib
import time
from typing import Any
from urllib.parse import unquote

import gevent.socket
import httpx

from inferproof.target import Target
from inferproof_base.errors import ConfigError

_ADDRESS_LIFETIME_S = 30.0
_LONGEST_PROXY_REPLY = 65_536


class Dialer:
    def __init__(self, target: Target) -> None:
        self.url = httpx.URL(target.base_url)
        self.tls = target.tls
        self.host = self.url.raw_host.decode()
        self._port = self.url.port or (443 if self.tls else 80)
        self._proxy = target.proxy
        if self._proxy and self._proxy.scheme != "http":
            raise ConfigError("Load cannot go through an https:// proxy.", fix="Name an http:// proxy.")
        self._addresses: list[Any] = []
        self._resolved_s = 0.0
        with contextlib.suppress(OSError):  # the first look-up is slow, and is no part of any call
            self._resolve()

    @property
    def forwards(self) -> bool:
        """Plain HTTP through a proxy: each request names the whole URL and carries the proxy's login."""
        return self._proxy is not None and self.tls is None

    @property
    def proxy_headers(self) -> dict[str, str]:
        if self._proxy is None or not self._proxy.userinfo:
            return {}
        login = unquote(self._proxy.userinfo.decode()).encode()
        return {"proxy-authorization": f"Basic {base64.b64encode(login).decode()}"}

    def connect(self) -> _socket.socket:
        """A bare, non-blocking socket that leads to the target."""
        with self._connect_first() as connected:
            connected.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            if self._proxy and self.tls:
                self._tunnel(connected)
            bare = _socket.socket(fileno=connected.detach())
        bare.setblocking(False)
        return bare

    def _resolve(self) -> None:
        host, port = (self._proxy.host, self._proxy.port or 80) if self._proxy else (self.host, self._port)
        self._resolved_s = time.monotonic()
        self._addresses = gevent.socket.getaddrinfo(host, port, type=_socket.SOCK_STREAM)

    def _connect_first(self) -> Any:
        if time.monotonic() - self._resolved_s > _ADDRESS_LIFETIME_S or not self._addresses:
            self._resolve()
        failure = OSError("the host has no address")
        for entry in self._addresses:
            candidate = None
            try:
                candidate = gevent.socket.socket(entry[0], entry[1])
                candidate.connect(entry[4])
            except BaseException as error:
                if candidate:
                    candidate.close()
                if not isinstance(error, OSError):
                    raise
                failure = error
            else:
                self._addresses = [entry, *(other for other in self._addresses if other != entry)]
                return candidate
        raise failure

    def _tunnel(self, connected: Any) -> None:
        authority = f"[{self.host}]:{self._port}" if ":" in self.host else f"{self.host}:{self._port}"
        lines = "".join(f"{name}: {value}\r\n" for name, value in ({"host": authority} | self.proxy_headers).items())
        connected.sendall(f"CONNECT {authority} HTTP/1.1\r\n{lines}\r\n".encode())
        head = b""
        while b"\r\n\r\n" not in head and len(head) < _LONGEST_PROXY_REPLY and (data := connected.recv(4096)):
            head += data
        if not head.partition(b" ")[2].startswith(b"2"):
            raise OSError(f"the proxy refused the tunnel: {head[:80].splitlines()[:1]}")
