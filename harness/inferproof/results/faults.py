"""What each fault scenario did to the client: one cell of the matrix of link by fault."""

from typing import Literal

from pydantic import BaseModel, Field

from inferproof.results.checks import CheckResult
from inferproof.vocabulary import Verdict

Setup = Literal["reference", "gateway", "remote"]
LinkName = Literal["client-gateway", "gateway-engine", "gateway-redis"]
DAMAGED = "damaged reply that looks complete"


class Sighting(BaseModel):
    """One way in which calls ended during the fault."""

    saw: str = Field(description='Such as "whole reply", "HTTP 503 engine_unavailable" or "broken connection".')
    calls: int
    stage: str | None = Field(default=None, description="Where the failure arose; `network` for our own link.")


class OfficialClient(BaseModel):
    """What the official `openai` client did with one streamed call under the same fault."""

    version: str
    outcome: str = Field(description='Such as "raised APIConnectionError" or "returned the whole reply".')
    attempts: int
    max_retries: int
    misled: bool = Field(description="It raised nothing, although the reply was cut.")


class UpstreamView(BaseModel):
    """The other side of the gateway, for the calls made during the fault."""

    attempts: int
    amplification: float = Field(description="The most attempts that one call caused.")
    generated_tokens: int
    billed_tokens: int = Field(
        description="Output tokens in the ledger, or without one, in the usage that clients got."
    )
    stopped_after_ms: float | None = Field(default=None, description="From a client's leaving to the generation's end.")


class BackgroundLoad(BaseModel):
    """Locust's traffic, from steady state to recovery."""

    users: int
    requests: int
    errors: int


class FaultResult(BaseModel):
    id: str = Field(description="The scenario's name.")
    link: LinkName
    verdict: Verdict
    fault: str = Field(description="The kind of fault; those of a schedule are joined by `+`.")
    when: str
    description: str
    setup: Setup
    struck: bool = Field(default=False, description="The fault was seen to take effect.")
    reason: str | None = Field(default=None, description="Why there is no pass or failure, and what would settle it.")
    known_failure: bool = Field(default=False, description="The profile accepts all its findings.")
    calls: int = Field(default=0, description="Calls made during the fault.")
    client_saw: list[Sighting] = Field(default=[], description="The most frequent first.")
    stage: str | None = Field(default=None, description="Where most failures arose.")
    error_rate: float | None = Field(default=None, description="The share of those calls that failed, from 0 to 1.")
    added_latency_ms: float | None = Field(default=None, description="Median served call, less the steady median.")
    failed_after_ms: float | None = Field(default=None, description="How long the median failed call took.")
    recovery_ms: float | None = Field(default=None, description="From the fault's end until calls were served again.")
    upstream: UpstreamView | None = None
    official_client: OfficialClient | None = None
    load: BackgroundLoad | None = None
    held: list[str] = Field(default=[], description="The ids of the invariants that were put to the test, and held.")
    findings: list[CheckResult] = Field(
        default=[],
        description="The broken invariants. Where a finding is about one call, its first exchange is the client's, "
        "and the others are the gateway's attempts as the upstream saw them.",
    )
    scenario_toml: str | None = Field(default=None, description="A generated schedule, shrunk, as a scenario file.")
    duration_s: float = 0.0

    @property
    def misled_calls(self) -> int:
        """Those that got part of a reply, or an altered one, and no error."""
        return sum(one.calls for one in self.client_saw if one.saw == DAMAGED)
