"""Building requests for /responses, and finding out whether it is offered."""

from typing import Any
from weakref import WeakKeyDictionary

from inferproof.checks.check import Inconclusive, Unsupported
from inferproof.checks.probe import Probe
from inferproof.rules.outcomes import declined
from inferproof.wire.exchange import RESPONSES, Exchange, Request

LEAST_CAP = 16  # a server may refuse less
GREETING = "Say hello."
_opened: WeakKeyDictionary[Probe, Exchange] = WeakKeyDictionary()


def request(probe: Probe, value: Any, cap: int = LEAST_CAP, **fields: Any) -> Request:
    body = {"model": probe.target.model, "input": value, "max_output_tokens": cap, "store": False}
    return Request.post(RESPONSES, body | probe.traits.greedy | fields)


def opening(probe: Probe) -> Exchange:
    """The answer to a greeting; raises where the route is not offered."""
    if probe not in _opened:
        _opened[probe] = probe.send(request(probe, GREETING))
    first = _opened[probe]
    if declined(first):
        raise Unsupported(f"The endpoint does not offer /responses for this model ({first.summary()}).")
    if not first.ok:
        raise Inconclusive(f"The simplest request to /responses failed ({first.summary()}).")
    return first
