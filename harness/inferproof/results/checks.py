"""The verdict on each rule, with its evidence."""

from typing import Any

from pydantic import BaseModel, Field

from inferproof.vocabulary import Area, Level, Stage, Verdict
from inferproof.wire.recording import StoredExchange


class Reproduction(BaseModel):
    broken: int
    tries: int


class Finding(BaseModel):
    """The smallest case that broke a rule."""

    expected: str
    got: str
    tolerance: str | None = Field(default=None, description="Declaring this in the profile accepts the behaviour.")
    curl: list[str] = Field(default=[], description="One command for each distinct request, in order.")
    request_ids: list[str] = []
    reproduced: Reproduction | None = Field(default=None, description="What sending the same requests again gave.")
    exchanges: list[StoredExchange] = []
    facts: dict[str, Any] = Field(default={}, description="What the rule was told beside the exchanges.")


class CheckResult(BaseModel):
    id: str
    area: Area
    level: Level
    verdict: Verdict
    statement: str
    why: str
    source: str
    stage: Stage
    optional: bool = Field(default=False, description="A required area can pass without a verdict on this rule.")
    held: int = Field(default=0, description="Cases that could have broken the rule and did not.")
    broken: int = 0
    reason: str | None = Field(default=None, description="Why there is no pass or failure, and what would settle it.")
    known_failure: str | None = Field(default=None, description="The profile's reason for accepting a failure.")
    finding: Finding | None = None
