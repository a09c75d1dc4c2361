"""Building requests in the spelling of /responses."""

from typing import Any

from inferproof.api.exchange import Request
from inferproof.api.prompt import Json
from inferproof.checks.areas.tools import offer
from inferproof.checks.probe import Probe

LEAST_CAP = 16  # a server may refuse less


def request(probe: Probe, value: Any, cap: int = LEAST_CAP, **fields: Any) -> Request:
    return probe.build("", cap=cap).with_fields(**{"input": value} | fields)


def tool(name: str, **fields: Any) -> Json:
    return {"type": "function", "name": name, "parameters": offer.tool(name).parameters} | fields


def user(content: Any) -> Json:
    return {"role": "user", "content": content}


def parts(*texts: str, kind: str = "input_text") -> list[Json]:
    return [{"type": kind, "text": text} for text in texts]
