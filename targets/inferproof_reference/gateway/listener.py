"""Accepting connections. uvloop's own server takes one for each turn of the loop, so under load new clients starve."""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import Callable

from inferproof_base.errors import SetupError

log = logging.getLogger(__name__)

BACKLOG = 4096
ACCEPTS_PER_TURN = 256
REST_S = 0.5


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError, OverflowError) as error:
        problem = f"Cannot listen on {host}:{port}."
        raise SetupError(problem, got=str(error), fix="Choose another --host or --port.") from None


class Listener:
    def __init__(
        self, host: str, port: int, tls: ssl.SSLContext | None, protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        self._socket, self._tls, self._protocol = listen(host, port), tls, protocol
        self._socket.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._handshakes: set[asyncio.Task[None]] = set()
        self._watch()

    def _watch(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(ACCEPTS_PER_TURN):
            try:
                connection = self._socket.accept()[0]
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:  # out of file descriptors, as a rule
                log.warning("New connections must wait: %s.", error.strerror)
                self._loop.remove_reader(self._socket.fileno())
                self._loop.call_later(REST_S, self._watch)
                return
            handshake = asyncio.create_task(self._connect(connection))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)

    async def _connect(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):  # the client left, or does not speak TLS
            await self._loop.connect_accepted_socket(self._protocol, connection, ssl=self._tls)

    def close(self) -> None:
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()
