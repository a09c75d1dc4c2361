"""Counting the calls that a gateway lets through at once. The upstream holds them all, then answers them itself."""

import time
from dataclasses import dataclass

from inferproof.chaos.caller import ObservedCall
from inferproof.chaos.moment import Moment
from inferproof.chaos.rig import Rig

MOST_SLOTS = 120
_QUIET_S = 1.0
_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class Burst:
    calls: list[ObservedCall]
    admitted: int  # the most that were at the upstream together
    unanswered: list[ObservedCall]  # neither passed on nor refused


def send_burst(rig: Rig, size: int, quiet_s: float = _QUIET_S) -> Burst:
    """The count ends when every call has arrived or ended, or when none has for `quiet_s`."""
    assert rig.upstream
    script = rig.upstream.script
    script.held, script.canned, script.hold_at = [], True, Moment.BEFORE_FIRST_TOKEN
    try:
        opened = [rig.caller.start(stream=True, max_tokens=1, timeout_s=_TIMEOUT_S) for _ in range(size)]
        admitted, waiting, changed_s = 0, opened, time.monotonic()
        while waiting and time.monotonic() - changed_s < quiet_s:
            time.sleep(0.01)
            held = list(script.held)
            admitted = max(admitted, len({attempt.marker for attempt in held if attempt.ending is None}))
            arrived = {attempt.marker for attempt in held}
            still = [call for call in waiting if call.marker not in arrived and not call.exchange.done()]
            changed_s = changed_s if len(still) == len(waiting) else time.monotonic()
            waiting = still
        script.hold_at = None
        return Burst([*map(rig.caller.finish, opened)], admitted, [*map(rig.caller.finish, waiting)])
    finally:
        script.canned, script.hold_at = False, None


def find_slots(rig: Rig) -> int | None:
    """A limit on slots lets the same number through twice running, which a limit on the rate does not."""
    first = send_burst(rig, MOST_SLOTS).admitted
    if first in (0, MOST_SLOTS):
        return None
    return first if send_burst(rig, first + 2).admitted == first else None


def recount_slots(rig: Rig, slots: int) -> list[Burst]:
    """Until all are back, or the time for that is up. A shortfall is then counted twice more, without a pause."""
    until_s, pause_s = time.monotonic() + rig.promises.slots_within_s, 0.25
    bursts = [send_burst(rig, slots)]
    while bursts[-1].admitted < slots and (left_s := until_s - time.monotonic()) > 0:
        time.sleep(min(pause_s, left_s))
        pause_s *= 2
        bursts.append(send_burst(rig, slots))
    for _ in range(2):
        if bursts[-1].admitted < slots:
            bursts.append(send_burst(rig, slots))
    return bursts
