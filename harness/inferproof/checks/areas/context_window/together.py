"""Prompts that each fit the window, and together do not. An engine with one cache for all its slots can fail them."""

from concurrent.futures import ThreadPoolExecutor

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.context_window.layouts import PLAIN
from inferproof.checks.areas.context_window.survey import survey
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules

_SHARE_OF_WINDOW = 0.55
_CAP = 32  # so that the first is still running when the second has been read
_KEPT = 0.2  # of the budget


@check([rules.own_window], Phase.COSTLY, alone=True)
def prompts_that_overflow_together(probe: Probe) -> None:
    """Send two prompts at once that each take over half of the window."""
    first, *others = probe.each_route()
    # The cache lies behind the routes, and each try costs a window.
    for other in () if probe.thorough else others:
        other.inconclusive(f"It was tried on {first.route.path} alone; --thorough tries each route.", rules.own_window)
    for on_route in [first, *others] if probe.thorough else [first]:
        _try(on_route)


def _try(probe: Probe) -> None:
    found = survey(probe)
    gauge, window = found.gauge, found.window.tokens
    if not gauge.plain.counts:
        raise Inconclusive("The endpoint reports no usable token counts, so no prompt can be sized.")
    size, cap = gauge.plain.size_for(int(window * _SHARE_OF_WINDOW)), min(_CAP, window // 4)
    cost = gauge.plain.tokens(size) * 101 // 100 + cap + 2
    gauge.require(gauge.plain, size, cap)
    if not gauge.leaves(_KEPT, 2 * cost):
        raise gauge.over_budget(2 * cost)

    def send(request: Request) -> Exchange:
        return probe.sender.once(request, cost, flaw="prompts that overflow together", repeat=False)

    def send_pair() -> list[Exchange]:
        with ThreadPoolExecutor(2) as pool:  # they start differently, or a prefix cache would hold them once
            return list(pool.map(send, [gauge.request(PLAIN, size, cap=cap, fresh=True) for _ in range(2)]))

    probe.inconclusive("The two calls did not run at once, or failed in a way that may have passed.", rules.own_window)
    calls = send_pair()
    if not (crowded := [call for call in calls if rules.crowded_out(call)]):
        probe.judge(rules.own_window, *calls)
        return
    alone = send(crowded[0].request)
    # A second pair after one failure keeps to three 5xx in all.
    if probe.judge(rules.own_window, *calls, alone) is None and alone.answered and len(crowded) == 1:
        probe.judge(rules.own_window, *calls, *send_pair(), alone)
