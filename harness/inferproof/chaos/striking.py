"""One step of a scenario: bring calls to the fault's moment, strike, and record how they end."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass

from inferproof.chaos.burst import send_burst
from inferproof.chaos.caller import REPLY_TOKENS, OpenCall
from inferproof.chaos.faults import Effect
from inferproof.chaos.faults.fault import Strike
from inferproof.chaos.faults.network import Down, NetworkFault
from inferproof.chaos.faults.process import ProcessFault
from inferproof.chaos.faults.upstream import Backlog
from inferproof.chaos.history import Step
from inferproof.chaos.moment import Moment
from inferproof.chaos.official import OfficialCall, OfficialOutcome
from inferproof.chaos.polling import poll
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.toxiproxy import Toxic
from inferproof.chaos.waiting import wait_for

BACKLOG_QUIET_S = 4.0
FAILOVER_STREAK = 12  # a balancer that picks one of two at random gets so far by luck once in 4,096 times
IN_TRANSIT_S = 0.05  # for what was sent before the strike to arrive
_ROUND_GAP_S = 0.15
_STORM_FACTOR = 5
# Where no upstream of ours can hold a reply, these keep it under way while the fault is switched on.
_THROTTLES = (Toxic("latency", {"latency": 150}), Toxic("bandwidth", {"rate": 8}))


@dataclass(frozen=True)
class Round:
    """Calls that start together."""

    streams: list[bool]
    official: bool


class Striker:
    def __init__(self, rig: Rig, scenario: Scenario, step: Step, steady_s: float) -> None:
        self._rig, self._scenario, self._step, self._steady_s = rig, scenario, step, steady_s
        self._fault, self._link = step.fault, rig.links[step.fault.link]
        self._opened: list[OpenCall] = []
        self._official: tuple[str, Future[OfficialOutcome]] | None = None

    def run(self, *, official: bool) -> None:
        step, traffic = self._step, self._scenario.traffic
        if isinstance(self._fault, Backlog):
            step.struck_s, step.in_place = time.monotonic(), True
            step.burst = send_burst(self._rig, self._fault.calls, BACKLOG_QUIET_S)
            step.calls, step.lifted_s = step.burst.calls, time.monotonic()
            return
        streams = [n % 2 == 0 if traffic.stream is None else traffic.stream for n in range(traffic.calls)]
        if self._rig.upstream or not self._fault.needs_calls_held:
            self._strike(Round(streams, official))
        else:
            # Nothing can hold several calls at one moment, so each meets the fault by itself.
            for stream in streams:
                if stream or self._fault.when is Moment.BEFORE_FIRST_TOKEN:
                    self._strike(Round([stream], official=False))
            if official:
                self._strike(Round([], official=True))
        self._collect()

    def _strike(self, calls: Round) -> None:
        step, fault = self._step, self._fault
        official = self._prepare_official() if calls.official else None
        with contextlib.ExitStack() as in_place:
            for earlier in step.overlapped:
                in_place.enter_context(earlier.armed(self._rig.links[earlier.link]))()
            if fault.needs_calls_held and not self._rig.upstream:
                proxy = self._link.proxies[0]
                for throttle in _THROTTLES:
                    proxy.wake(in_place.enter_context(proxy.dormant(throttle)))
            with self._at_its_moment(in_place.enter_context(fault.armed(self._link))):
                self._start(calls, official)
            self._hold_fault(calls)
            step.in_place = fault.is_in_place(self._link)
        step.lifted_s = time.monotonic()
        wait_for(self._all_ended, 3 * step.timeout_s)

    @contextlib.contextmanager
    def _at_its_moment(self, make_it_strike: Strike) -> Iterator[None]:
        """The block starts the calls."""
        moment, upstream, detour = self._fault.when, self._rig.upstream, self._rig.caller.detour

        def strike() -> None:
            make_it_strike()
            self._step.struck_s = time.monotonic()

        def strike_once(reached: Moment) -> None:
            if reached is moment:
                strike()
                detour.on_moment = ignore

        if not self._fault.needs_calls_held:
            strike()
            yield
            self._draw_out_generation()
        elif upstream:
            script = upstream.script
            script.held, script.hold_at = [], moment
            try:
                yield
                if self._await_arrivals():
                    strike()
                    self._draw_out_generation()
            finally:
                script.hold_at = None
        else:
            ignore, detour.on_moment = detour.on_moment, strike_once
            try:
                yield
                wait_for(lambda: detour.on_moment is ignore or self._all_ended(), 3 * self._step.timeout_s)
            finally:
                detour.on_moment = ignore

    def _await_arrivals(self) -> bool:
        assert self._rig.upstream
        held = self._rig.upstream.script.held
        calls = {call.marker: call.exchange.done for call in self._opened}
        calls |= {self._official[0]: self._official[1].done} if self._official else {}

        def all_there() -> bool:
            arrived = {attempt.marker for attempt in held}
            return all(marker in arrived or ended() for marker, ended in calls.items())

        wait_for(lambda: held or all_there(), self._step.timeout_s)
        wait_for(all_there, max(0.6, self._steady_s))  # not for long: the gateway's own timeouts are running
        time.sleep(IN_TRANSIT_S)
        return bool(held)

    def _draw_out_generation(self) -> None:
        """If the client is cut off, the generation must outlast the time that the gateway has to stop it."""
        fault, upstream = self._fault, self._rig.upstream
        if upstream and isinstance(fault, NetworkFault) and fault.cuts_off_the_client and not fault.for_s:
            noticed_after_s = self._step.timeout_s if fault.effect is Effect.SILENCES else 2.0
            until_s = time.monotonic() + noticed_after_s + self._scenario.expect.stop_within_s
            # The other faults need a byte of the reply to act on, and an unstreamed call has none until its end.
            cut_off = [call for call in self._opened if call.streams or isinstance(fault, Down)]
            upstream.script.linger_until = dict.fromkeys((call.marker for call in cut_off), until_s)

    def _hold_fault(self, calls: Round) -> None:
        step, for_s = self._step, self._fault.for_s
        if for_s is None or step.struck_s is None:
            wait_for(lambda: self._all_ended() or self._is_a_storm(), 3 * step.timeout_s)
        else:
            while (left_s := step.struck_s + for_s - time.monotonic()) > 0:
                ended = wait_for(lambda: all(call.exchange.done() for call in self._opened), left_s)
                if ended and not wait_for(lambda: time.monotonic() >= (step.struck_s or 0) + for_s, _ROUND_GAP_S):
                    self._start(calls, None)
        if self._fault.spares_a_replica and self._fault.effect is not Effect.SLOWS:
            limit_s = self._scenario.expect.recover_within_s or self._rig.promises.recover_within_s / 2
            step.failover = poll(
                self._rig, since_s=time.monotonic(), limit_s=limit_s, in_a_row=FAILOVER_STREAK, timeout_s=step.timeout_s
            )

    def _is_a_storm(self) -> bool:
        """A gateway that retries without end has shown it, and the fault need not last."""
        upstream, most = self._rig.upstream, _STORM_FACTOR * self._scenario.expect.max_attempts
        return bool(upstream and any(len(upstream.attempts_for(call.marker)) > most for call in self._opened))

    def _max_tokens(self) -> int:
        in_mid_generation = isinstance(self._fault, ProcessFault) and self._fault.link == "gateway-engine"
        needs_length = self._fault.needs_calls_held and (in_mid_generation or not self._rig.upstream)
        return self._scenario.traffic.max_tokens or (self._rig.long_reply_tokens if needs_length else REPLY_TOKENS)

    def _prepare_official(self) -> OfficialCall:
        rig, retries = self._rig, 0 if self._fault.effect is Effect.SILENCES else 1
        return OfficialCall(
            rig.job, rig.caller, max_tokens=self._max_tokens(), timeout_s=self._step.timeout_s, max_retries=retries
        )

    def _start(self, calls: Round, official: OfficialCall | None) -> None:
        caller, key, timeout_s = self._rig.caller, self._scenario.traffic.key, self._step.timeout_s
        if official:
            self._official = official.marker, caller.threads.submit(official.run)
        for stream in calls.streams:
            self._opened.append(
                caller.start(stream=stream, max_tokens=self._max_tokens(), timeout_s=timeout_s, key=key)
            )

    def _all_ended(self) -> bool:
        return all(call.exchange.done() for call in self._opened) and (not self._official or self._official[1].done())

    def _collect(self) -> None:
        step, upstream = self._step, self._rig.upstream
        if upstream:
            attempts = [attempt for call in self._opened for attempt in upstream.attempts_for(call.marker)]
            wait_for(lambda: all(attempt.ending for attempt in attempts), self._scenario.expect.stop_within_s + 0.2)
        step.calls = [self._rig.caller.finish(call) for call in self._opened]
        if self._official:
            marker, outcome = self._official
            step.official = outcome.result()
            step.official_attempts = tuple(one.exchange() for one in upstream.attempts_for(marker)) if upstream else ()
        if upstream:
            upstream.script.linger_until = {}
