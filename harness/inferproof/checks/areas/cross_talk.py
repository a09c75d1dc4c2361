"""Calls that run side by side, each with a canary of its own."""

from inferproof.checks.check import check
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import new_canary, no_cross_talk

_CALLS_IN_A_MODE = 3
_CAP = 24


@check([no_cross_talk])
def cross_talk(probe: Probe) -> None:
    """Send calls at once, each with its own canary, and look for one in another's reply."""
    modes = [mode for mode, _ in probe.crossed(n=[1], parts=[False], delivery=probe.traits.deliveries[:2])]
    cap = probe.room_for(_CAP)
    requests = [probe.request(f"Repeat exactly: {new_canary()}", mode, cap=cap) for mode in modes * _CALLS_IN_A_MODE]
    for exchange in probe.send_together(requests):
        probe.judge(no_cross_talk, exchange)
    probe.inconclusive("The model did not repeat a canary, so a stray one might not show either.", no_cross_talk)
