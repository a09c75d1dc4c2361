"""Calls that overlap, or look alike to a cache."""

from dataclasses import replace

from inferproof.checks.check import Inconclusive, check
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import new_canary, no_cross_talk

_SHARED_START = "The ferry leaves at dawn, and the keeper of the north light counts each boat that comes home."


@check([no_cross_talk], each_route=True)
def calls_that_look_alike(probe: Probe) -> None:
    """Have calls that differ in one made-up word repeat it, at once, in turn, and after a stream was left."""
    modes = probe.plain_modes()
    at_once, in_turn_count = (4, 3) if probe.deep else (2, 2)
    requests = [
        probe.build(
            f"{_SHARED_START} Repeat this word exactly: {new_canary(probe.rng)}",
            modes[position % len(modes)],
            cap=probe.room_for(24),
        )
        for position in range(at_once + in_turn_count)
    ]
    together, (abandoned, *in_turn) = requests[:at_once], requests[at_once:]
    if len(modes) > 1:  # what the server still writes for a client that has left must go nowhere
        abandoned = replace(abandoned.changed(stream=True), leave_after_events=1)
    for exchange in [*probe.send_together(together), *map(probe.send, [abandoned, *in_turn])]:
        probe.judge(no_cross_talk, exchange)
    raise Inconclusive("The model did not repeat a word when asked to.")
