"""What testing the engine behind a gateway showed."""

from enum import StrEnum

from pydantic import BaseModel

from inferproof.vocabulary import Verdict


class Origin(StrEnum):
    CAUSED = "caused"  # the engine keeps the rule
    PASSED_ON = "passed-on"  # the engine breaks it in the same way
    UNKNOWN = "unknown"


class Cured(BaseModel):
    """A breach by the engine of a rule that the gateway keeps on the same route."""

    id: str
    route: str
    verdict: Verdict
    expected: str
    got: str


class UpstreamResult(BaseModel):
    base_url: str
    model: str
    cured: list[Cured] = []
