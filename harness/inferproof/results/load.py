"""The `load` section: what a target did under load.

Counts cover the whole run, so that they equal the server's own. Percentiles cover the calls that succeeded and began
after the warm-up. Times in seconds count from the start of the load.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field

from inferproof.results.checks import CheckResult
from inferproof.results.gaps import Gap
from inferproof.results.growth import Growth
from inferproof.vocabulary import Verdict
from inferproof.wire.failure import Cause


class Percentiles(BaseModel):
    count: int
    mean: float
    min: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float
    histogram: str | None = Field(default=None, description="An encoded HdrHistogram of the values times 1,000.")


class FailureClass(BaseModel):
    cause: Cause
    stage: str = Field(description="A stage, several joined by +, network or unknown.")
    status: int | None = None
    count: int
    first_s: float
    example: str


class Objective(BaseModel):
    name: str = Field(
        description="ttft_ms, itl_ms, stall_ms, e2e_ms, error_rate, output_tokens_per_s or cache_hit_share."
    )
    percentile: float | None = None
    bound: Literal["at most", "at least"] = "at most"
    limit: float
    measured: float | None = Field(default=None, description="Absent where no call gave a value.")
    met: bool
    unjudged: str | None = Field(default=None, description="Why it is neither met nor missed. The load has a gap.")

    @property
    def missed(self) -> bool:
        return not self.met and self.unjudged is None

    @property
    def figure(self) -> str:
        return self.name if self.percentile is None else f"p{self.percentile:g} {self.name}"

    def __str__(self) -> str:
        measured = "not measured" if self.measured is None else f"{self.measured:,.6g}"
        return f"{self.figure} is {measured}; the objective is {self.bound} {self.limit:,.6g}"


class Goodput(BaseModel):
    """The calls that gave a reply within every latency objective."""

    share: float
    requests_per_s: float
    output_tokens_per_s: float


class Cost(BaseModel):
    basis: Literal["tokens", "gpu-hour"]
    currency: str
    total: float
    per_request: float | None = Field(default=None, description="For each call that succeeded.")
    per_million_tokens: float | None = Field(default=None, description="Input and output together.")
    per_million_output_tokens: float | None = None


class Generator(BaseModel):
    """Whether the load generator kept up. If it did not, the latencies are partly its own."""

    saturated: bool
    limiting: bool = Field(default=False, description="It was saturated for so long that the load was not as asked.")
    advice: str | None = None
    processes: int
    cpu_share: float = Field(description="Of one core, for the busiest process.")
    cpu_s: float
    lag_ms: Percentiles | None = Field(default=None, description="How late its timers fired.")
    unsent: int = Field(default=0, description="Arrivals that it could not send. They are not in `requests`.")


class Moment(BaseModel):
    """One interval of the timeline. A call counts where it ended; its tokens are spread over their arrival."""

    at_s: float = Field(description="The interval's end.")
    in_flight: float
    sent_per_s: float
    requests_per_s: float
    errors_per_s: float
    output_tokens_per_s: float
    ttft_p50_ms: float | None = None
    ttft_p99_ms: float | None = None
    itl_p50_ms: float | None = None
    itl_p99_ms: float | None = None
    e2e_p50_ms: float | None = None
    e2e_p99_ms: float | None = None
    stage_ms: dict[str, float] = Field(default={}, description="The mean time of a call in each stage.")
    engine_running: float | None = Field(default=None, description="This and the next three come from /metrics.")
    engine_waiting: float | None = None
    engine_kv_cache_use: float | None = Field(default=None, description="From 0 to 1.")
    engine_preemptions: float | None = Field(default=None, description="In this interval.")


class EngineLoad(BaseModel):
    """The extremes in the engine's own /metrics. The timeline has their course."""

    most_running: float | None = None
    most_waiting: float | None = None
    most_kv_cache_use: float | None = None
    preemptions: float | None = None


class StageLoad(BaseModel):
    """A stage's time in each call: as the server reported it, else divided at the first and the last token."""

    name: str
    ms: Percentiles
    calm_ms: float | None = Field(default=None, description="The mean while the fewest calls were in flight.")
    busy_ms: float | None = Field(default=None, description="The mean while the most were; absent if load was level.")


class Work(BaseModel):
    """The mean tokens of a call that succeeded. Output counts reasoning, and leaves out embeddings."""

    input_tokens: float
    output_tokens: float
    input_lengths: Percentiles | None = Field(default=None, description="In tokens, as are the next.")
    output_lengths: Percentiles | None = None
    scaled: int = Field(default=0, description="Calls that were scaled down to fit the context window.")
    asked_input_tokens: float
    asked_output_tokens: float | None = Field(
        default=None, description="The mean cap; absent where the user's own prompts set the length."
    )


class PromptCache(BaseModel):
    """The prompts of the calls that succeeded. Shares are of `prompt_tokens`, from 0 to 1."""

    prompt_tokens: int
    reusable_tokens: int = Field(description="What an earlier call began with too: a perfect cache would hold it.")
    cached_tokens: int | None = Field(default=None, description="By the target's usage; absent if that never says.")
    reusable_share: float
    cached_share: float | None = None
    engine_share: float | None = Field(default=None, description="By the engine's /metrics, of all that it was sent.")
    saved_s: float | None = Field(default=None, description="Of prefill, in all, at the idle target's pace.")
    lost_s: float | None = Field(default=None, description="The same for what was reusable and not cached.")
    saved_cost: float | None = None
    lost_cost: float | None = None
    currency: str | None = None
    later_turns: int = Field(default=0, description="Of sessions, with at least 1,024 reusable tokens.")
    missed_turns: int = Field(default=0, description="Of those, the ones whose previous prompt was not all cached.")
    problem: str | None = Field(default=None, description="The likely cause, where many were missed.")

    @property
    def hit_share(self) -> float | None:
        """Of what was reusable."""
        claimed = self.engine_share if self.cached_share is None else self.cached_share
        return None if claimed is None or not self.reusable_share else round(min(claimed / self.reusable_share, 1), 4)


class Figures(BaseModel):
    """What is measured for the whole run, for each kind of call in a mix, and for each step of a capacity search."""

    requests: int
    errors: int = Field(description="Failed calls, 429s included. A broken rule alone is not an error.")
    rate_limited: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int
    requests_per_s: float = Field(description="Calls that succeeded.")
    output_tokens_per_s: float
    ttft_ms: Percentiles | None = Field(default=None, description="To the first text, reasoning or tool fragment.")
    itl_ms: Percentiles | None = Field(default=None, description="Per call: (last token - first) / (tokens - 1).")
    steady_itl_ms: Percentiles | None = Field(
        default=None, description="The same without the first chunk's tokens, where chunks hold several."
    )
    stall_ms: Percentiles | None = Field(default=None, description="Per call: the longest gap between two chunks.")
    e2e_ms: Percentiles | None = None
    goodput: Goodput | None = None


class CallKind(Figures):
    name: str


class CapacityStep(Figures):
    rate: float = Field(description="Arrivals a second; with users, the calls a second that succeeded.")
    users: int | None = None
    met: bool
    missed: list[str] = Field(default=[], description="Empty, with `met` false, where the step could not be judged.")
    stage_ms: dict[str, float] = {}

    @property
    def level(self) -> float:
        return self.users or self.rate


class Capacity(BaseModel):
    rate: float | None = Field(default=None, description="The highest that met the objectives; absent if none did.")
    users: int | None = Field(
        default=None, description="The most that met them. From a search over rates it is derived, with the think time."
    )
    bounded: bool = Field(description="A higher rate was seen to miss them. Otherwise `rate` is only a lower bound.")
    summary: str
    steps: list[CapacityStep] = Field(description="By rate or users: the latency-throughput curve.")


class LoadResult(Figures):
    scenario: str
    workload: str = Field(description="The load in one sentence, with the lengths that were sent and received.")
    asked: str | None = Field(default=None, description="The same with the lengths that were asked for.")
    settings: dict[str, Any] = Field(default={}, description="The scenario as it ran.")
    users: int | None = Field(default=None, description="The most at a time, where their number was changed.")
    asked_rate: float | None = Field(default=None, description="Open loop: the mean requests per second asked for.")
    sent_rate: float = Field(description="Calls begun a second.")
    duration_s: float = Field(description="Until the last call ended.")
    warmup_s: float = 0.0
    ended_by: Literal["duration", "requests", "search", "budget", "stop"]
    setup_requests: int = Field(default=0, description="Of `requests`, those that probed the target before the load.")
    unfinished: int = Field(default=0, description="Of `requests`, those abandoned on a stop. They are not errors.")
    cancelled: int = Field(default=0, description="Of `requests`, those that the scenario had the client leave.")
    empty: int = Field(default=0, description="Of `requests`, those that succeeded with no text and no reasoning.")
    work: Work | None = None
    unmeasured: dict[str, str] = Field(
        default={}, description="The figures that are absent, or not for the work that was asked, each with the reason."
    )
    estimated: int = Field(default=0, description="Replies without usage, whose tokens were estimated.")
    tokens_per_chunk: float | None = None
    judged: int = Field(default=0, description="Replies that every rule judged. All are searched for cross-talk.")
    failures: list[FailureClass] = []
    objectives: list[Objective] = []
    checks: list[CheckResult] = Field(default=[], description="The rules that some reply put to the test.")
    cost: list[Cost] = []
    cache: PromptCache | None = None
    generator: Generator
    kinds: list[CallKind] = Field(default=[], description="Present for a mix.")
    stages: list[StageLoad] = []
    growth: Growth | None = Field(default=None, description="The stage whose time rose most with the load.")
    engine: EngineLoad | None = None
    capacity: Capacity | None = None
    timeline: list[Moment] = []
    notes: list[str] = []
    gaps: list[Gap] = Field(default=[], description="What was asked for and could not be measured.")

    @property
    def calls(self) -> int:
        """Those of the load itself."""
        return self.requests - self.setup_requests

    @property
    def findings(self) -> list[CheckResult]:
        return [result for result in self.checks if result.finding]

    @property
    def unjudged(self) -> list[CheckResult]:
        """The rules that inferproof failed to apply."""
        return [result for result in self.checks if result.verdict is Verdict.ERROR]

    @property
    def misses(self) -> list[str]:
        """What fails the run, apart from the findings. A capacity search overloads the target on purpose."""
        if self.capacity:
            return [self.capacity.summary] if self.capacity.rate is None and self.capacity.bounded else []
        return [str(objective) for objective in self.objectives if objective.missed]
