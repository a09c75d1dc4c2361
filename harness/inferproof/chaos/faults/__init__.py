"""Every kind of fault, by the name that a scenario gives it."""

from typing import Any

from inferproof.chaos.faults import network, process, upstream
from inferproof.chaos.faults.fault import Effect, Fault, Link, Program, canonical
from inferproof_base.files import suggest

__all__ = ["KINDS", "Effect", "Fault", "Link", "Program", "fault_class"]

KINDS: dict[str, type[Fault]] = {
    "latency": network.Latency,
    "bandwidth": network.Bandwidth,
    "slice": network.Slice,
    "slow-close": network.SlowClose,
    "black-hole": network.BlackHole,
    "reset": network.Reset,
    "cut": network.Cut,
    "down": network.Down,
    "flap": network.Flap,
    "status": upstream.Status,
    "hang-up": upstream.HangUp,
    "early-end": upstream.EarlyEnd,
    "error-event": upstream.ErrorEvent,
    "stall": upstream.Stall,
    "backlog": upstream.Backlog,
    "kill": process.Kill,
    "restart": process.Restart,
    "pause": process.Pause,
}


def fault_class(table: dict[str, Any]) -> type[Fault]:
    kind = next((canonical(str(value)) for key, value in table.items() if canonical(key) == "kind"), "")
    if kind not in KINDS:
        problem = f"{kind!r} is not a kind of fault" if kind else "kind is required"
        raise ValueError(f"{problem}. {suggest(kind, list(KINDS))}")
    return KINDS[kind]
