"""One TCP proxy in a Toxiproxy server of its own, so that a server that hangs takes no other proxy with it."""

import contextlib
import socket
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from toxiproxy.api import APIConsumer
from toxiproxy.exceptions import InvalidToxic, NotFound, ProxyExists

from inferproof_base.errors import SetupError
from inferproof_base.processes import Child, free_port, port_is_open

_API_TIMEOUT_S = 5.0
_REMOVAL_TIMEOUT_S = 2.0
_PROXY = "/proxies/route"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def local(cls, port: int | None = None) -> "Address":
        return cls("127.0.0.1", port or free_port())


@dataclass(frozen=True)
class Toxic:
    type: str
    attributes: Mapping[str, int] = field(default_factory=dict)
    stream: Literal["upstream", "downstream"] = "downstream"


class Proxy:
    """Carries connections from `listen` to `destination`."""

    def __init__(self, binary: Path, workdir: Path, destination: Address, listen: Address | None = None) -> None:
        self.destination, self.listen = destination, listen or Address.local()
        self._toxics_added = 0
        port = free_port()
        # The library keeps the server's address in its class, so each server gets a class.
        self._api: Any = type("Api", (APIConsumer,), {"port": port})
        command = [str(binary), "-host", "127.0.0.1", "-port", str(port)]
        self._server = Child("Toxiproxy", command, workdir / f"toxiproxy-{port}.log", {"LOG_LEVEL": "warn"})
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        self._server.wait_until(lambda: port_is_open(self._api.port), timeout_s=30)
        proxy = {"name": "route", "listen": str(self.listen), "upstream": str(self.destination), "enabled": True}
        try:
            self._call("post", "/proxies", json=proxy)
        except SetupError as error:
            raise SetupError(
                f"Cannot listen on {self.listen}.",
                got=str(error),
                fix="Stop what listens there, or choose another port.",
            ) from None

    def _call(self, method: str, path: str, timeout: float = _API_TIMEOUT_S, **arguments: Any) -> Any:
        try:
            reply = getattr(self._api, method)(path, timeout=timeout, proxies={"no_proxy": "127.0.0.1"}, **arguments)
        except (OSError, InvalidToxic, NotFound, ProxyExists) as error:
            raise SetupError(f"Toxiproxy did not carry out {method.upper()} {path}: {error}") from None
        if not reply.ok:
            raise SetupError(f"Toxiproxy refused {method.upper()} {path}: {reply.text.strip()}")
        return reply.json() if reply.content else None

    @contextlib.contextmanager
    def dormant(self, toxic: Toxic) -> Iterator[str]:
        """Install a toxic that does nothing until `wake`. Only so does a reset in mid-stream send a real RST."""
        self._toxics_added += 1
        name = f"{toxic.type}-{self._toxics_added}"
        body = {"name": name, "type": toxic.type, "stream": toxic.stream, "attributes": dict(toxic.attributes)}
        stored = self._call("post", f"{_PROXY}/toxics", json=body | {"toxicity": 0})
        try:
            # Toxiproxy accepts attributes that it does not know, and ignores them.
            if any(stored["attributes"].get(key) != value for key, value in toxic.attributes.items()):
                raise SetupError(f"Toxiproxy did not take the settings of the {toxic.type} toxic.", got=str(stored))
            yield name
        finally:
            self._remove(name)

    def wake(self, name: str) -> None:
        self._call("post", f"{_PROXY}/toxics/{name}", json={"toxicity": 1})

    def _remove(self, name: str) -> None:
        try:
            self._call("delete", f"{_PROXY}/toxics/{name}", _REMOVAL_TIMEOUT_S)
        except SetupError:
            if self._toxics_added:  # removing a toxic from an abandoned connection can deadlock the server
                self._toxics_added = 0
                self._server.restart()
                self._open()

    def switch(self, *, up: bool) -> None:
        """Going down closes every connection and refuses new ones."""
        self._call("post", _PROXY, json={"enabled": up})

    def drop_connections(self) -> None:
        self.switch(up=False)
        self.switch(up=True)

    def accepts(self) -> bool:
        try:
            socket.create_connection(self.listen, _API_TIMEOUT_S).close()
        except OSError:
            return False
        return True

    def closing_time_s(self, most_s: float) -> float:
        """How long the proxy takes to close a connection that we end without a word."""
        with socket.create_connection(self.listen, most_s) as probe:
            started = time.monotonic()
            with contextlib.suppress(OSError):
                probe.shutdown(socket.SHUT_WR)
                probe.recv(1)
            return time.monotonic() - started

    def close(self) -> None:
        self._server.stop(grace_s=0)
