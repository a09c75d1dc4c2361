"""A short question with a cap that is larger than any window."""

from dataclasses import replace

from inferproof.api.exchange import COMPLETIONS
from inferproof.checks.areas.context_window.edge import require_refusals
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import STREAM, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules import context_window as rules
from inferproof.rules.streaming.arrival import incremental
from inferproof.wire.window import stated_window

_HUGE_CAP = 10_000_000
_EVENTS_BEFORE_LEAVING = 4
_RESERVE = 512
_SMALL_WINDOW = 4096
_EARLY_STOPS = ["e", "a", "t", "o"]


@check([rules.cap_overshoot, rules.legacy_cap_refused, rules.refused_before_stream], Phase.COSTLY)
def huge_cap(probe: Probe) -> None:
    """Ask a short question with a cap larger than any window, and end the answer early."""
    if COMPLETIONS not in probe.traits.routes:
        probe.unsupported("The endpoint does not serve legacy completions.", rules.legacy_cap_refused)
    require_refusals(probe)
    for route in probe.traits.routes if "stream" in probe.traits.deliveries else ():
        mode = replace(STREAM, route=route)
        request = probe.request(LONG_ANSWER, mode, cap=_HUGE_CAP, legal=False)
        if _stops_early(probe, mode):
            request = request.with_fields(stop=_EARLY_STOPS)
        elif not _ends_soon_without_stops(probe):
            continue
        exchange = probe.send_once(replace(request, leave_after_events=_EVENTS_BEFORE_LEAVING), reserve=_RESERVE)
        # A limiter that charges for the cap never admits this one, whatever wait it names.
        if not (exchange.accepted or exchange.refused or exchange.status == 429):
            exchange = probe.send(exchange.request, reserve=_RESERVE)
        probe.judge(rules.cap_overshoot, exchange, window=None, speaks=False)
        if exchange.accepted:
            probe.judge(rules.refused_before_stream, exchange)
        if route == COMPLETIONS:
            probe.judge(rules.legacy_cap_refused, exchange)


def _stops_early(probe: Probe, mode: Mode) -> bool:
    exchange = probe.send(probe.request(LONG_ANSWER, mode, cap=probe.room_for(8), stop=_EARLY_STOPS))
    return exchange.answered and exchange.reply.finish_reason == "stop"


def _ends_soon_without_stops(probe: Probe) -> bool:
    """Hanging up is no help where a stream is held back until it ends: that could take a whole window of tokens."""
    window, arrival = stated_window(probe.target, probe.preflight), probe.tally.score(incremental)
    return bool(window and window.tokens <= _SMALL_WINDOW) or bool(arrival.held and not arrival.smallest)
