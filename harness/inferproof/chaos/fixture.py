"""What the `inferproof_faults` pytest fixture gives a user's own tests: links that break on request."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from inferproof.api.exchange import Exchange
from inferproof.chaos.detour import Detour, first_hop
from inferproof.chaos.faults import Fault, Link, fault_class
from inferproof.chaos.faults.fault import Strike
from inferproof.chaos.faults.upstream import Backlog, Stall
from inferproof.chaos.moment import Moment
from inferproof.chaos.setups.wiring import Wiring
from inferproof.chaos.striking import IN_TRANSIT_S
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.upstream import Attempt, Engine
from inferproof.chaos.waiting import wait_for
from inferproof.results.faults import LinkName
from inferproof.target import Target
from inferproof_base.errors import ConfigError
from inferproof_base.files import validate

_FOR_SCENARIOS = ("for_s", "keep", "link")

_SETTLE_S = 0.5  # a client can have its whole reply a moment before the upstream notes the end


class FaultyLink:
    """`base_url` leads through Toxiproxy."""

    def __init__(self, name: LinkName, link: Link, base_url: str) -> None:
        self.base_url = base_url
        self._name, self._link = name, link

    @contextlib.contextmanager
    def inject(self, kind: str, **settings: Any) -> Iterator[None]:
        """The fault lasts as long as the block. Kinds and settings are those of a scenario's [fault]."""
        fault = self._checked(kind, settings)
        with fault.armed(self._link) as strike, contextlib.ExitStack() as waiting:
            if fault.needs_calls_held:
                waiting.enter_context(self._striking_at(fault.when, strike))
            else:
                strike()
            yield

    def _checked(self, kind: str, settings: dict[str, Any]) -> Fault:
        table = settings | {"kind": kind, "link": self._name}
        try:
            chosen = fault_class(table)
        except ValueError as error:
            raise ConfigError(f"inject: {error}") from None
        if chosen is Backlog or any(name in settings for name in _FOR_SCENARIOS):
            raise ConfigError(f"inject: backlog, {', '.join(_FOR_SCENARIOS)} are for scenario files.")
        if self._link.upstream is None and chosen.model_fields["link"].default == "gateway-engine":
            raise ConfigError(f"inject: {kind} is acted out by an upstream.", fix="Use inferproof_faults.upstream().")
        fault = validate(table, chosen, "inject")
        if isinstance(fault, Stall) and fault.stall_s is None:
            raise ConfigError("inject: stall needs stall_s.")
        if fault.needs_calls_held and self._link.upstream is None:
            raise ConfigError(
                "inject: only an upstream can hold a call at a moment.",
                fix="Leave out when, and enter the block at that moment, or use cut with after_bytes.",
            )
        if obstacle := fault.obstacle(self._link):
            raise ConfigError(f"inject: {kind} cannot be used here. {obstacle}")
        return fault

    @contextlib.contextmanager
    def _striking_at(self, moment: Moment, strike: Strike) -> Iterator[None]:
        assert self._link.upstream
        script, pending = self._link.upstream.script, [strike]

        async def strike_once(_: Attempt, reached: Moment) -> None:
            if reached is moment and pending:
                make_it_strike = pending.pop()
                await asyncio.sleep(IN_TRANSIT_S)
                await asyncio.to_thread(make_it_strike)

        script.fault_hook = strike_once
        try:
            yield
        finally:
            script.fault_hook = None
        if pending:
            raise AssertionError(f"The fault never struck: no call to the upstream got as far as {moment}.")


class ClientLink(FaultyLink):
    def __init__(self, link: Link, target: Target) -> None:
        self._target, entrance = target, link.proxies[0].listen
        super().__init__("client-gateway", link, str(httpx.URL(target.base_url).copy_with(**entrance._asdict())))

    def http_client(self) -> httpx.Client:
        """Takes the endpoint's own URL through the link, so that Host and the certificate check stay right."""
        return httpx.Client(transport=Detour(self._target, self._link.proxies[0].listen))


class UpstreamLink(FaultyLink):
    def __init__(self, link: Link) -> None:
        super().__init__("gateway-engine", link, f"http://{link.proxies[0].listen}/v1")

    @property
    def attempts(self) -> list[Exchange]:
        """Every chat call that has reached the upstream, as it saw them."""
        assert self._link.upstream
        attempts = self._link.upstream.attempts
        wait_for(lambda: all(attempt.ending is not None for attempt in attempts), _SETTLE_S)
        return [attempt.exchange() for attempt in attempts]


class Faults:
    def __init__(self, wiring: Wiring, default_target: Callable[[], Target]) -> None:
        self._wiring, self._default_target = wiring, default_target

    def link(self, target: str | None = None) -> ClientLink:
        """A link to an endpoint: a URL, a profile's name or a TOML file. By default, to --inferproof-target."""
        chosen = self._default_target() if target is None else Target.load(target)
        return ClientLink(Link([self._wiring.proxy(first_hop(chosen))]), chosen)

    def upstream(self, port: int | None = None, engine_url: str | None = None) -> UpstreamLink:
        """An endpoint on loopback for an application or a gateway to call. By default the engine is simulated."""
        engine = Engine(engine_url.rstrip("/")) if engine_url else self._wiring.simulated_engine()
        return UpstreamLink(self._wiring.engine_link(engine, [Address.local(port)]))
