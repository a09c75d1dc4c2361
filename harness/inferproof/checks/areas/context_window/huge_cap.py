"""A short question with a cap that is larger than any window."""

from dataclasses import replace

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.prompt import Feature
from inferproof.checks.areas.context_window.edge import require_refusals
from inferproof.checks.areas.context_window.gauge import TOO_LARGE_A_CAP
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import STREAM
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules
from inferproof.rules.streaming.arrival import incremental
from inferproof.wire.window import stated_window

_HUGE_CAP = 10_000_000
_EVENTS_BEFORE_LEAVING = 4
_RESERVE = 512
_SMALL_WINDOW = 4096
_EARLY_STOPS = ["e", "a", "t", "o"]


@check(
    [rules.cap_overshoot, rules.legacy_cap_refused, rules.refused_before_stream],
    Phase.COSTLY,
    each_route=True,
    alone=True,
)
def huge_cap(probe: Probe) -> None:
    """Ask a short question with a cap larger than any window, and end the answer early."""
    require_refusals(probe)
    if not probe.capabilities.streams:
        return
    stops = _EARLY_STOPS if _stops_early(probe) else []
    if not (stops or _ends_soon_without_stops(probe)):
        return
    request = probe.build(LONG_ANSWER, STREAM, cap=_HUGE_CAP, legal=False, stops=stops)
    exchange = probe.sender.once(
        replace(request, leave_after_events=_EVENTS_BEFORE_LEAVING), _RESERVE, flaw=TOO_LARGE_A_CAP
    )
    # A limiter that charges for the cap never admits this one, whatever wait it names.
    if not (exchange.accepted or exchange.refused or exchange.status == 429):
        exchange = probe.sender.send_with_retries(exchange.request, _RESERVE, flaw=TOO_LARGE_A_CAP)
    probe.judge(rules.cap_overshoot, exchange, window=None, speaks=False)
    if exchange.accepted:
        probe.judge(rules.refused_before_stream, exchange)
    probe.judge(rules.legacy_cap_refused, exchange)


def _stops_early(probe: Probe) -> bool:
    if not probe.has(Feature.STOPS):
        return False
    exchange = probe.ask(LONG_ANSWER, STREAM, cap=probe.room_for(8), stops=_EARLY_STOPS)
    return exchange.answered and exchange.reply.finish_reason == "stop"


def _ends_soon_without_stops(probe: Probe) -> bool:
    """Hanging up is no help where a stream is held back until it ends: that could take a whole window of tokens."""
    window, arrival = stated_window(probe.target, probe.preflight), probe.score(incremental)
    return bool(window and window.tokens <= _SMALL_WINDOW) or bool(arrival.held and not arrival.smallest)
