"""Where a call's time goes: the `stages` list of report.json, and the `latency` section that explains it."""

from typing import Literal

from pydantic import BaseModel, Field

Basis = Literal["measured", "reported", "inferred"]
ClaimVerdict = Literal["holds", "does not hold", "cannot tell"]


class Figure(BaseModel):
    """An estimate with its 95% confidence interval."""

    ms: float
    low_ms: float
    high_ms: float


class StageTime(BaseModel):
    """One bar of the waterfall. Entries do not overlap, and each of the eight stages is in exactly one."""

    name: str = Field(description="dns, connect, tls, network, a stage, or several stages joined by +.")
    ms: float
    low_ms: float = Field(description="With high_ms, the 95% confidence interval.")
    high_ms: float
    basis: Basis = Field(description="Measured by the client, reported by the server, or inferred from probes.")
    how: str = Field(description="Where the figure comes from.")
    per_token_ms: float | None = Field(default=None, description="On the entries that hold prefill and decode.")
    per_token_low_ms: float | None = None
    per_token_high_ms: float | None = None


class TimedCall(BaseModel):
    """The call that the waterfall shows."""

    prompt_tokens: int
    output_tokens: int
    tokens_counted: bool = Field(description="False where the endpoint gives no usage and the counts are estimates.")
    streamed: bool
    samples: int
    first_token: Figure | None = Field(default=None, description="On an open connection; absent if none is seen.")
    total: Figure = Field(description="With the setting up of a connection.")
    unexplained_ms: float = Field(description="The total less the sum of the entries; it can be below zero.")


class Rung(BaseModel):
    """A request that the server ends early."""

    probe: str
    status: int
    samples: int
    time: Figure


class ReportedTime(BaseModel):
    name: str = Field(description="A stage, several joined by +, or total.")
    source: str = Field(description="The header or field.")
    time: Figure


class CrossCheck(BaseModel):
    """What the server says of its own time, against the client's clock."""

    reported: list[ReportedTime]
    client_ms: float = Field(description="The same calls by the client's clock, less the network's round trip.")
    unexplained_ms: float
    disagreements: list[str] = Field(default=[], description="Why some or all of these figures were not used.")


class Tail(BaseModel):
    samples: int
    p50_ms: float
    p99_ms: float
    stage: str | None = Field(default=None, description="What accounts for most of the gap; absent if it is small.")
    share: float | None = Field(default=None, description="That stage's part of the gap, from 0 to 1.")
    summary: str


class CacheGain(BaseModel):
    """A long prompt, sent again with another ending."""

    prompt_tokens: int
    cached_tokens: int | None = Field(default=None, description="As the endpoint reports them for the repeat.")
    cold_ms: float
    saved: Figure
    summary: str


class QueueStep(BaseModel):
    concurrency: int
    samples: int
    failed: int
    wait: Figure = Field(description="The mean time to the first token, beyond that of a lone call.")
    total_ms: float
    client_ms: float = Field(description="Half the client's own CPU time in a burst: a wait below it may be ours.")


class Queueing(BaseModel):
    steps: list[QueueStep]
    queues_from: int | None = Field(default=None, description="The fewest calls at once at which some had to wait.")
    summary: str

    @property
    def rise(self) -> QueueStep | None:
        """The step from which on calls wait for a slot, or take a fifth longer than alone, beyond our own time."""
        first = None
        for step in self.steps[1:]:
            waits = self.queues_from is not None and step.concurrency >= self.queues_from
            slowed = waits or step.total_ms > 1.2 * self.steps[0].total_ms + 2 * step.client_ms
            first = (first or step) if slowed else None
        return first


class Mode(BaseModel):
    ms: float
    share: float


class Modes(BaseModel):
    """The groups that like calls fall into by their time to the first token."""

    groups: list[Mode]
    summary: str


class Claim(BaseModel):
    id: str
    claim: str
    verdict: ClaimVerdict
    evidence: str


class Latency(BaseModel):
    summary: str = Field(description="One sentence on where the time goes.")
    call: TimedCall
    ladder: list[Rung] = Field(default=[], description="In the order in which the server makes its checks.")
    cross_check: CrossCheck | None = None
    tail: Tail
    modes: Modes
    cache: CacheGain | None = None
    queueing: Queueing | None = None
    claims: list[Claim]
    notes: list[str] = Field(default=[], description="What limited the measurement.")
