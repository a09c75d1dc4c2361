"""Faults of the TCP link, which Toxiproxy injects."""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, Self

from pydantic import Field, model_validator

from inferproof.chaos.faults.fault import Effect, Fault, Link, Milliseconds, Strike
from inferproof.chaos.toxiproxy import Proxy, Toxic

_NOTICE_S = 0.1  # for a gateway to see that its idle connections have closed
_USUAL_REQUEST_BYTES, _USUAL_REPLY_BYTES = 1_000, 10_000


class NetworkFault(Fault):
    replicas: Literal["all", "one"] = "all"

    @model_validator(mode="after")
    def _link_has_replicas(self) -> Self:
        if self.spares_a_replica and self.link != "gateway-engine":
            raise ValueError("only gateway-engine has replicas. Remove replicas.")
        return self

    @property
    def spares_a_replica(self) -> bool:
        return self.replicas == "one"

    def obstacle(self, link: Link) -> str | None:
        if self.spares_a_replica and len(link.proxies) < 2:
            return "It needs two replicas: give --upstream-listen twice, and both addresses to the gateway."
        return None

    def proxies(self, link: Link) -> list[Proxy]:
        return link.proxies[:1] if self.spares_a_replica else link.proxies


class ToxicFault(NetworkFault):
    direction: Literal["reply", "request"] = "reply"

    @property
    def imposed_s(self) -> float:
        return max(super().imposed_s, 4 * self.least_delay_s(_USUAL_REQUEST_BYTES, _USUAL_REPLY_BYTES))

    def toxic(self) -> Toxic:
        raise NotImplementedError

    def _toxic(self, name: str, **attributes: int) -> Toxic:
        return Toxic(name, attributes, "downstream" if self.direction == "reply" else "upstream")

    def _bytes_met(self, sent_bytes: int, received_bytes: int) -> int:
        """Half of what the client counted: another link carries the call in another form."""
        if self.needs_calls_held or self.link == "gateway-redis":
            return 0
        return (received_bytes if self.direction == "reply" else sent_bytes) // 2

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        with contextlib.ExitStack() as installed:
            names = {proxy: installed.enter_context(proxy.dormant(self.toxic())) for proxy in self.proxies(link)}

            def strike() -> None:
                for proxy, name in names.items():
                    proxy.wake(name)

            yield strike


class Latency(ToxicFault):
    latency_ms: Milliseconds
    jitter_ms: int = Field(default=0, ge=0)
    effect = Effect.SLOWS

    @model_validator(mode="after")
    def _jitter_fits(self) -> Self:
        if self.jitter_ms > self.latency_ms:
            raise ValueError("jitter_ms is more than latency_ms. Lower it.")
        return self

    def toxic(self) -> Toxic:
        return self._toxic("latency", latency=self.latency_ms, jitter=self.jitter_ms)

    def least_delay_s(self, sent_bytes: int, received_bytes: int) -> float:
        return (self.latency_ms - self.jitter_ms) / 1000


class Bandwidth(ToxicFault):
    kilobytes_per_s: int = Field(ge=1, le=1_000_000)
    effect = Effect.SLOWS

    def toxic(self) -> Toxic:
        return self._toxic("bandwidth", rate=self.kilobytes_per_s)

    def least_delay_s(self, sent_bytes: int, received_bytes: int) -> float:
        return self._bytes_met(sent_bytes, received_bytes) / (1000 * self.kilobytes_per_s)


class Slice(ToxicFault):
    bytes: int = Field(default=8, ge=1, le=65_536)
    gap_ms: Milliseconds = 1
    effect = Effect.SLOWS

    def toxic(self) -> Toxic:
        # With a variation, the slicer can choose bounds outside the data and crash the server.
        return self._toxic("slicer", average_size=self.bytes, size_variation=0, delay=self.gap_ms * 1000)

    def least_delay_s(self, sent_bytes: int, received_bytes: int) -> float:
        return self._bytes_met(sent_bytes, received_bytes) // self.bytes * self.gap_ms / 1000


class SlowClose(ToxicFault):
    delay_ms: Milliseconds
    effect = Effect.SLOWS

    def toxic(self) -> Toxic:
        return self._toxic("slow_close", delay=self.delay_ms)

    def is_in_place(self, link: Link) -> bool:
        expected_s = min(0.9 * self.delay_ms / 1000, 1.0)
        return self.proxies(link)[0].closing_time_s(expected_s * 1.1) >= expected_s


class BlackHole(ToxicFault):
    effect = Effect.SILENCES

    def toxic(self) -> Toxic:
        return self._toxic("timeout", timeout=0)


class Reset(ToxicFault):
    def toxic(self) -> Toxic:
        return self._toxic("reset_peer", timeout=0)

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        with super().armed(link) as strike:
            # A connection that is older than the toxic would be closed, not reset.
            for proxy in self.proxies(link):
                proxy.drop_connections()
            time.sleep(_NOTICE_S)
            yield strike


class Cut(ToxicFault):
    """Counted on each connection from the moment of the strike, headers and TLS included."""

    after_bytes: int = Field(ge=1, le=1 << 30)

    def toxic(self) -> Toxic:
        return self._toxic("limit_data", bytes=self.after_bytes)


class Down(NetworkFault):
    def _switch(self, link: Link, *, up: bool) -> None:
        for proxy in self.proxies(link):
            proxy.switch(up=up)

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        try:
            yield lambda: self._switch(link, up=False)
        finally:
            self._switch(link, up=True)

    def is_in_place(self, link: Link) -> bool | None:
        return not any(proxy.accepts() for proxy in self.proxies(link))


class Flap(Down):
    down_ms: Milliseconds = 200
    up_ms: Milliseconds = 200

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        lifted = threading.Event()

        def flap() -> None:
            up = False
            while not lifted.wait((self.up_ms if up else self.down_ms) / 1000):
                up = not up
                self._switch(link, up=up)

        with super().armed(link) as go_down, ThreadPoolExecutor(1) as pool:
            flapping = []

            def strike() -> None:
                go_down()
                flapping.append(pool.submit(flap))

            try:
                yield strike
            finally:
                lifted.set()
            for future in flapping:
                future.result()

    def is_in_place(self, link: Link) -> None:
        return None
