"""Calls that overlap, or look alike to a cache."""

from dataclasses import replace

from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import new_canary, no_cross_talk

_SHARED_START = "The ferry leaves at dawn, and the keeper of the north light counts each boat that comes home."
_AT_ONCE, _IN_TURN = 4, 3


@check([no_cross_talk])
def calls_that_look_alike(probe: Probe) -> None:
    """Have calls that differ in one made-up word repeat it, at once, in turn, and after a stream was left."""
    deliveries = probe.traits.deliveries[:2]
    requests = [
        probe.request(
            f"{_SHARED_START} Repeat this word exactly: {new_canary(probe.rng)}",
            Mode(delivery=deliveries[position % len(deliveries)]),
            cap=probe.room_for(24),
        )
        for position in range(_AT_ONCE + _IN_TURN)
    ]
    together, (abandoned, *in_turn) = requests[:_AT_ONCE], requests[_AT_ONCE:]
    if len(deliveries) > 1:  # what the server still writes for a client that has left must go nowhere
        abandoned = replace(abandoned.with_fields(stream=True), leave_after_events=1)
    for exchange in [*probe.send_together(together), *map(probe.send, [abandoned, *in_turn])]:
        probe.judge(no_cross_talk, exchange)
    raise Inconclusive("The model did not repeat a word when asked to.")
