"""Calls that overlap, or look alike to a cache."""

from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import new_canary, no_cross_talk

_SHARED_START = "The ferry leaves at dawn, and the keeper of the north light counts each boat that comes home."
_AT_ONCE, _IN_TURN = 4, 2


@check([no_cross_talk])
def calls_that_look_alike(probe: Probe) -> None:
    """Have calls that differ in one made-up word repeat it, at the same time and one after another."""
    deliveries = probe.traits.deliveries[:2]
    requests = [
        probe.request(
            f"{_SHARED_START} Repeat this word exactly: {new_canary(probe.rng)}",
            Mode(delivery=deliveries[position % len(deliveries)]),
            cap=probe.room_for(24),
        )
        for position in range(_AT_ONCE + _IN_TURN)
    ]
    for exchange in [*probe.send_together(requests[:_AT_ONCE]), *map(probe.send, requests[_AT_ONCE:])]:
        probe.judge(no_cross_talk, exchange)
    raise Inconclusive("The model did not repeat a word when asked to.")
