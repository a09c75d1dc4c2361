"""Building requests in the spelling of /responses."""

from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Json
from inferproof.checks.areas.tools import offer
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered

LEAST_CAP = 16  # a server may refuse less


def request(probe: Probe, value: Any, cap: int = LEAST_CAP, **fields: Any) -> Request:
    return probe.build("", cap=cap).with_fields(**{"input": value} | fields)


def tool(name: str, **fields: Any) -> Json:
    return {"type": "function", "name": name, "parameters": offer.tool(name).parameters} | fields


def user(content: Any) -> Json:
    return {"role": "user", "content": content}


def parts(*texts: str, kind: str = "input_text") -> list[Json]:
    return [{"type": kind, "text": text} for text in texts]


def opening(probe: Probe) -> Exchange:
    """The answer to a greeting; raises where the route is not offered. For `probe.shared`."""
    first = probe.send(request(probe, GREETING))
    require_offered(first, "/responses")
    return first
