"""DNS, TCP and TLS, timed on connections of our own."""

import socket
import time
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlsplit

from inferproof.target import Target
from inferproof.wire.client import CONNECT_TIMEOUT_S

_CONNECTIONS = 9
_LONGEST_S = 5.0


def time_connections(target: Target) -> dict[str, list[float]]:
    """Milliseconds for `dns`, `connect` and, over HTTPS, `tls`. Empty where calls do not go straight to the host."""
    if target.proxy:
        return {}
    times: defaultdict[str, list[float]] = defaultdict(list)
    until_s = time.monotonic() + _LONGEST_S
    for _ in range(_CONNECTIONS):
        with suppress(OSError):
            for name, seconds in _connect(target).items():
                times[name].append(seconds * 1000)
        if time.monotonic() > until_s:
            break
    return dict(times)


def _connect(target: Target) -> dict[str, float]:
    context, port = target.tls, urlsplit(target.base_url).port
    started_s = time.perf_counter()
    addresses = socket.getaddrinfo(target.host, port or (443 if context else 80), type=socket.SOCK_STREAM)
    times = {"dns": time.perf_counter() - started_s}
    for family, kind, protocol, _, address in addresses:
        with socket.socket(family, kind, protocol) as link:
            link.settimeout(CONNECT_TIMEOUT_S)
            started_s = time.perf_counter()
            if link.connect_ex(address):
                continue
            times["connect"] = time.perf_counter() - started_s
            if context:
                started_s = time.perf_counter()
                with context.wrap_socket(link, server_hostname=target.host):
                    times["tls"] = time.perf_counter() - started_s
            return times
    raise ConnectionError
