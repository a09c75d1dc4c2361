"""A load scenario, as its TOML file states it."""

import math
import random
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from inferproof.api.routes import ROUTES
from inferproof.load.workload.agent import MOST_TOOLS
from inferproof.target.profile import Text
from inferproof_base.files import FormatVersion, Settings

EMBEDDINGS = "embeddings"  # the one route of a load that generates no text
MOST_TOKENS = 2_000_000
LONGEST_S = 7 * 86_400.0
Tokens = Annotated[int, Field(ge=1, le=MOST_TOKENS)]
Users = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=100_000)]
Seconds = Annotated[float, Field(ge=0, le=LONGEST_S)]
Duration = Annotated[float, Field(gt=0, le=LONGEST_S)]
Limit = Annotated[float, Field(gt=0)]


class Lengths(Settings):
    """A number of tokens: fixed, uniform between `min` and `max`, or log-normal with a `mean` and `stdev`."""

    mean: Tokens | None = None
    stdev: float = Field(default=0, ge=0, le=MOST_TOKENS)
    min: Tokens = 1
    max: Tokens | None = None

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        if self.mean is None and self.max is None:
            raise ValueError("needs a mean or a max, as in { mean = 200, stdev = 50 } or { min = 50, max = 400 }.")
        if not self.min <= (self.mean or self.min) <= (self.max or MOST_TOKENS):
            raise ValueError("must have min <= mean <= max.")
        return self

    @property
    def typical(self) -> int:
        return self.mean or (self.min + self.largest) // 2

    @property
    def largest(self) -> int:
        return self.max or min(MOST_TOKENS, round((self.mean or 0) + 6 * self.stdev))

    def draw(self, rng: random.Random) -> int:
        if self.mean is None:
            return rng.randint(self.min, self.largest)
        if not self.stdev:
            return self.mean
        variance = math.log1p((self.stdev / self.mean) ** 2)
        drawn = rng.lognormvariate(math.log(self.mean) - variance / 2, math.sqrt(variance))
        return max(self.min, min(round(drawn), self.largest))


_Length = Annotated[Lengths, BeforeValidator(lambda value: {"mean": value} if isinstance(value, int | str) else value)]


def _route_name(text: str) -> str:
    if (name := text.strip().lower()) not in (*ROUTES, EMBEDDINGS):
        raise ValueError(f"must be one of {', '.join(ROUTES)} or {EMBEDDINGS}.")
    return name


class Calls(Settings):
    """One kind of call in the mix."""

    name: Text | None = None
    weight: Limit = 1
    route: Annotated[str, AfterValidator(_route_name)] | None = None  # by default, the first that is offered
    model: Text | None = None
    stream: bool = True
    prompt_tokens: _Length = Lengths(mean=128)
    output_tokens: _Length = Lengths(mean=64)
    exact_length: bool = True  # send ignore_eos where the endpoint takes it
    shared_prefix_tokens: int = Field(default=0, ge=0, le=MOST_TOKENS)
    prefixes: int = Field(default=1, ge=1, le=10_000)
    turns: int = Field(default=1, ge=1, le=1000)
    pause_s: Seconds = 0  # the mean, between a reply and its session's next turn
    tools: int = Field(default=0, ge=0, le=MOST_TOOLS)
    cancel_share: float = Field(default=0, ge=0, lt=1)
    inputs: int = Field(default=1, ge=1, le=2048)
    extra_body: dict[str, Any] = {}

    @model_validator(mode="after")
    def _fits_the_route(self) -> Self:
        if (self.turns > 1 or self.tools) and self.route == EMBEDDINGS:
            raise ValueError("has turns or tools, which need routes that generate text.")
        if self.inputs > 1 and self.route != EMBEDDINGS:
            raise ValueError('has inputs, which need route = "embeddings".')
        if self.cancel_share and not self.stream:
            raise ValueError("has a cancel_share, which needs stream = true.")
        return self

    @property
    def shares_prefixes(self) -> bool:
        return bool(self.shared_prefix_tokens or self.tools or self.turns > 1)

    @property
    def typical_input(self) -> float:
        """Without the tools."""
        history = (self.prompt_tokens.typical + self.output_tokens.typical) * (self.turns - 1) / 2
        return (self.shared_prefix_tokens + self.prompt_tokens.typical + history) * self.inputs


class Spike(Settings):
    """Placed by shares of the duration, so that the scenario keeps its shape at any length."""

    times: float = Field(default=5, gt=0, le=1000)
    start: float = Field(default=0.4, ge=0, le=1)
    end: float = Field(default=0.6, ge=0, le=1)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start >= self.end:
            raise ValueError("must start before it ends.")
        return self


class Objectives(Settings):
    percentile: float = Field(default=99, ge=1, le=100)
    ttft_ms: Limit | None = None
    itl_ms: Limit | None = None
    stall_ms: Limit | None = None
    e2e_ms: Limit | None = None
    error_rate: float = Field(default=0.01, ge=0, le=1)
    output_tokens_per_s: Limit | None = None
    cache_hit_share: float | None = Field(default=None, gt=0, le=1)

    @property
    def latencies(self) -> dict[str, float]:
        return {name: limit for name, limit in self if name.endswith("_ms") and limit is not None}


class CapacitySearch(Settings):
    of: Literal["rate", "users"] = "rate"
    sweep: list[Rate] = Field(default=[], max_length=100, description="Steps to run in place of a search.")
    first_users: Users | None = None
    max_users: Users = 10_000
    step_s: Duration = 20
    max_rate: Rate = 10_000
    max_steps: int = Field(default=12, ge=1, le=100)
    precision: float = Field(default=0.1, ge=0.001, le=1)

    @model_validator(mode="after")
    def _sweeps_whole_users(self) -> Self:
        if self.of == "users" and any(step % 1 for step in self.sweep):
            raise ValueError("sweeps over users, which must be whole numbers.")
        return self

    def named(self, level: float) -> str:
        if self.of == "users":
            return "1 user" if level == 1 else f"{level:,.0f} users"
        return f"{level:g} requests per second"


class Scenario(Settings):
    format_version: FormatVersion = 1
    name: Text | None = None
    description: str = ""

    users: Users | None = None
    ramp_s: Seconds | None = None
    think_s: Seconds = 0

    rate: Rate | None = None
    arrivals: Literal["constant", "poisson"] = "constant"
    ramp_from: float | None = Field(default=None, ge=0, le=1, description="The rate's share at the start.")
    spike: Spike | None = None
    capacity: CapacitySearch | None = None

    duration_s: Duration | None = None
    requests: int | None = Field(default=None, ge=1)
    warmup_s: Seconds = 0

    prompts: Text | None = None
    prompts_format: Text | None = None
    block_tokens: Tokens | None = None  # that one of a trace's hash ids stands for
    prompts_in_report: bool = False
    canary: bool | None = None  # by default, in every prompt but the user's own
    calls: Annotated[list[Calls], BeforeValidator(lambda one: [one] if isinstance(one, dict) else one)] = Field(
        default=[Calls()], min_length=1, max_length=64
    )
    objectives: Objectives = Objectives()

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.users and (self.rate or self.capacity):
            raise ValueError("gives both users (closed loop) and a rate (open loop). Keep one.")
        if self.rate and self.capacity and self.capacity.of == "users":
            raise ValueError("gives a rate (open loop) for a search or sweep over users. Keep one.")
        if (self.spike or self.ramp_from is not None) and (self.capacity or not self.rate):
            raise ValueError("has a spike or ramp_from, which need a rate and no capacity search.")
        if self.capacity and self.objectives.cache_hit_share:
            raise ValueError("has a cache_hit_share, which the steps of a search or sweep cannot be judged by.")
        if self.spike and self.ramp_from is not None:
            raise ValueError("has both a spike and ramp_from. Keep one.")
        return self

    @classmethod
    def advice_for_unknown_key(cls, key: str) -> str | None:
        if key in ("fault", "faults", "link", "toxic", "toxics"):
            return "This is a fault scenario: run it with inferproof chaos --scenario."
        if key in Calls.model_fields:
            return "Put it under [[calls]]."
        return "Call it output_tokens, under [[calls]]." if key == "max_tokens" else None
