"""A connection whose reads carry the time at which the kernel received them, not the time at which we got to them."""

import _socket
import contextlib
import ssl
import struct
import sys
from time import monotonic
from typing import Any

import gevent
import gevent.socket

from inferproof.api.exchange import Ending
from inferproof.load.sending.response import Response
from inferproof.load.sending.skimming import Skimming

KERNEL_STAMPS = sys.platform == "linux"
_SO_TIMESTAMPNS = 35  # the socket module does not name it
_TIMESPEC = struct.Struct("ll")
_STAMP_SPACE = _socket.CMSG_SPACE(_TIMESPEC.size)
_READ_BYTES = 65_536
_LONGEST_RACE_S, _RESET_WAIT_S = 0.25, 0.02


class Connection:
    """The event loop calls `_readable` itself, so a token costs no switch of greenlet."""

    def __init__(self, socket: _socket.socket, skimming: Skimming | None) -> None:
        self._socket, self._skimming = socket, skimming if KERNEL_STAMPS else None
        self._tls: ssl.SSLObject | None = None
        self._response: Response | None = None
        self._loop = gevent.get_hub().loop
        self._watcher = self._loop.io(socket.fileno(), 1)
        self._pause: Any = None  # the timer, while a read is put off
        self.open = True
        self.idle_since_s = 0.0
        self._reset = False
        if KERNEL_STAMPS:
            with contextlib.suppress(OSError):
                socket.setsockopt(_socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)

    def secure(self, context: ssl.SSLContext, host: str) -> None:
        """TLS runs over memory buffers, since a TLS socket would hide the kernel's stamps."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        while self._tls is None:
            try:
                tls.do_handshake()
                self._tls = tls
            except ssl.SSLWantReadError:
                self._write(self._outgoing.read())
                gevent.socket.wait_read(self._socket.fileno())
                if not (data := self._socket.recv(_READ_BYTES)):
                    raise ConnectionError("the connection closed during the TLS handshake") from None
                self._incoming.write(data)

    def still_open(self) -> bool:
        if self.open:
            self._readable()
        return self.open

    def call(self, message: bytes, response: Response) -> None:
        self._response = response
        if not self._watcher.active:
            self._watcher.start(self._readable)
        if self._tls:
            self._tls.write(message)
            message = self._outgoing.read()
        try:
            self._write(message)
            response.moments["sent_s"] = response.now()
        except OSError as error:
            self._reset = True
            self.still_open()  # a server may refuse a large body, and hang up, before it has all of it
            response.end(Ending.BROKEN, error.strerror or str(error))
        response.finished.wait()
        self._response, self.idle_since_s = None, monotonic()

    def never_read(self, response: Response) -> bool:
        """The server closed the connection as the request came: its kernel answers unread bytes with a reset."""
        waited_s = response.moments.get("ended_s", 0.0) - response.moments.get("sent_s", response.now())
        if response.ending is not Ending.BROKEN or response.at_s or waited_s > _LONGEST_RACE_S:
            return False
        if self.open and not self._reset:
            gevent.sleep(_RESET_WAIT_S + waited_s)
            self._reset = self._socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_ERROR) != 0
        self.close()
        return self._reset

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                with contextlib.suppress(TimeoutError):
                    gevent.socket.wait_write(self._socket.fileno(), timeout=0.1)

    def end_pause(self) -> None:
        """Read what has come since a read was put off."""
        if self._pause:
            self._pause.close()
            self._pause = None
            self._readable(put_off=True)
            if self.open and not self._pause:
                self._watcher.start(self._readable)

    def _readable(self, put_off: bool = False) -> None:
        response = self._response
        try:
            data, stamps, _, _ = self._socket.recvmsg(_READ_BYTES, _STAMP_SPACE)
            ended = not data
            if self._tls and data:
                data, ended = self._decrypt(self._tls, data)
        except BlockingIOError:
            return
        except OSError as error:
            self._reset = isinstance(error, ConnectionError)
            if response:
                response.end(Ending.BROKEN, error.strerror or str(error))
            self.close()
            return
        if response is None or response.ending:
            if data or ended:  # nothing was asked for
                self.close()
            return
        if not (data or response.at_s) and ended:  # a reset may follow
            response.closed()
            self._watcher.stop()
            return
        at_s = now_s = monotonic() - response.started_s
        if stamps:
            seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
            stamped_s = seconds - response.unix_time + nanoseconds * 1e-9
            if 0 <= stamped_s < at_s:  # else the wall clock has been set
                at_s = stamped_s
        if at_s > response.at_s:
            response.at_s = at_s
        if data:
            response.feed(data, put_off)
        if ended:
            response.closed()
            self.close()
        elif stamps and self._skimming and not response.ending and len(data) < _READ_BYTES // 2:
            rest_s = at_s + self._skimming.pause_s(response) - now_s
            if rest_s > 0:
                self._watcher.stop()
                self._pause = self._loop.timer(rest_s)
                self._pause.start(self.end_pause)

    def _decrypt(self, tls: ssl.SSLObject, data: bytes) -> tuple[bytes, bool]:
        self._incoming.write(data)
        plain = b""
        try:
            while self._incoming.pending or tls.pending():
                if not (more := tls.read(_READ_BYTES)):
                    return plain, True
                plain += more
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            return plain, True
        return plain, False

    def close(self) -> None:
        if self.open:
            self.open = False
            if self._pause:
                self._pause.close()
            self._watcher.stop()
            self._watcher.close()
            self._socket.close()
