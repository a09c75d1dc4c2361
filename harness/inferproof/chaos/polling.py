"""Calling until the service works: before a fault, after it, and while one replica is away."""

import time

from inferproof.api.exchange import Exchange
from inferproof.chaos.caller import REPLY_TOKENS, ObservedCall
from inferproof.chaos.history import Polling
from inferproof.chaos.rig import Rig
from inferproof.wire.client import DEFAULT_TIMEOUT_S
from inferproof.wire.retry_after import retry_after_s

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 2.0
_POLL_TOKENS = 4
_LIMIT_WHILE_DOWN_S = 3.0  # its failure to recover has been reported


def steady_calls(rig: Rig, max_tokens: int | None) -> list[ObservedCall]:
    """A streamed and an unstreamed call that were served; failing that, the last tries."""
    until_s = time.monotonic() + (rig.promises.recover_within_s if rig.serving else _LIMIT_WHILE_DOWN_S)
    timeout_s = (rig.job.target.profile.timeout_s or DEFAULT_TIMEOUT_S) if rig.serving else _LIMIT_WHILE_DOWN_S
    calls: dict[bool, ObservedCall] = {}
    modes, failures = [True, False], 0
    while True:
        tokens = max_tokens or REPLY_TOKENS
        opened = [rig.caller.start(stream=stream, max_tokens=tokens, timeout_s=timeout_s) for stream in modes]
        calls |= {call.streams: rig.caller.finish(call) for call in opened}
        modes = [stream for stream, call in calls.items() if not call.client.answered]
        failures += 1
        if not modes or calls[modes[0]].client.refused or not _pause(rig, calls[modes[0]].client, failures, until_s):
            rig.serving = not modes
            return list(calls.values())


def poll(rig: Rig, *, since_s: float, limit_s: float, in_a_row: int, timeout_s: float) -> Polling:
    polling, streak, failures = Polling(since_s, limit_s), 0, 0
    while streak < in_a_row:
        opened = rig.caller.start(stream=streak % 2 == 0, max_tokens=_POLL_TOKENS, timeout_s=timeout_s)
        polling.calls.append(rig.caller.finish(opened))
        exchange = polling.calls[-1].client
        streak, failures = (streak + 1, failures) if exchange.answered else (0, failures + 1)
        if not streak and not _pause(rig, exchange, failures, since_s + limit_s):
            return polling
    polling.served_from_s = polling.calls[-in_a_row].client.started_s
    return polling


def _pause(rig: Rig, failed: Exchange, failures: int, until_s: float) -> bool:
    """Wait for the next try, unless the time is up. A refused call may use up quota, so a 429's wait is kept."""
    left_s = until_s - time.monotonic()
    pause_s = min(_FIRST_PAUSE_S * 1.5 ** min(failures - 1, 20), _LONGEST_PAUSE_S)
    if failed.status == 429:
        pause_s = max(pause_s, retry_after_s(failed) or 0)
    if left_s <= 0 or pause_s > left_s + _LONGEST_PAUSE_S:
        return False
    if pause_s >= 1:
        rig.job.progress.status(f"Waiting for the target to serve again ({failed.summary()[:80]})")
    time.sleep(min(pause_s, left_s))
    return True
