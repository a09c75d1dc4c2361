"""A scenario with all that the workers need to know about the target. It crosses the network, and holds no secret."""

import math
import secrets

from pydantic import BaseModel, Field

from inferproof.load.outcome import Outcome
from inferproof.load.workload.arrivals import mean_rate
from inferproof.load.workload.prompt_file import PromptFile
from inferproof.load.workload.scenario import EMBEDDINGS, Scenario
from inferproof.wire.budget import Excess


class Calibration(BaseModel):
    """How the target takes one kind of call: its capabilities on that route, and what the set-up calls found."""

    route: str
    model: str
    cap_field: str | None = None
    least_cap: int = 1
    key_header: str | None = None
    extra_fields: list[str] = []  # those of the profile's extra_body that the route takes
    streams_usage: bool = True
    ignore_eos: bool = False
    fails_on_ignore_eos: bool = False  # as opposed to refusing it
    takes_tools: bool = False
    states_finish: bool = False
    states_usage: bool = False
    context_window: int | None = None
    frame_tokens: float = 45  # a prompt without filler: the template, the canary and the instruction
    bare_tokens: float = 15  # the same without the canary
    template_tokens: int = 0  # at the start of every prompt, and found in the cache
    tool_tokens: int = 0
    tokens_per_word: float = 1.0
    ttft_s: float = 0.0
    itl_s: float = 0.0
    prefill_s: float | None = None  # for each token of a prompt


class Plan(BaseModel):
    scenario: Scenario
    calibrations: list[Calibration]  # one for each of the scenario's calls
    file: PromptFile | None = None
    added_kinds: int = 0  # at the end of the scenario's calls, for the routes that the file's rows name
    base_url: str
    seed: int
    # Of the shared prefixes. It is never the user's: a repeated run must not find them in the cache.
    text_seed: int = Field(default_factory=lambda: secrets.randbits(48))
    max_requests: int | None = None  # what the budget leaves
    max_tokens: int | None = None
    excess: Excess = Excess()  # what each call reserves beyond its prompt and its cap
    length_asked: bool = True  # false where the duration is only a default, so that a budget may end the load
    replies_asked: bool = True  # false where the cap is only a limit, and the user's own prompt sets the length
    earlier_users: list[int] = []  # the web UI can change their number in mid-run
    timeout_s: float | None = None  # for each call
    setup: list[Outcome] = []  # the calls that making it took
    notes: list[str] = []

    @property
    def replays_trace(self) -> bool:
        scenario = self.scenario
        timed = self.file is not None and self.file.first_s is not None
        return timed and not (scenario.users or scenario.rate or scenario.capacity)

    @property
    def drawn_kinds(self) -> int:
        return len(self.calibrations) - self.added_kinds

    @property
    def shares_prefixes(self) -> bool:
        return self.file is not None or any(calls.shares_prefixes for calls in self.scenario.calls)

    @property
    def smallest_window(self) -> int | None:
        return min(filter(None, (calibration.context_window for calibration in self.calibrations)), default=None)

    @property
    def asked_rate(self) -> float | None:
        scenario = self.scenario
        return mean_rate(scenario, scenario.rate) if scenario.rate and not scenario.capacity else None

    @property
    def kind_names(self) -> list[str]:
        names = [
            calls.name or f"{calibration.route} {calibration.model}"
            for calls, calibration in zip(self.scenario.calls, self.calibrations, strict=True)
        ]
        return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]

    @property
    def call_s(self) -> float:
        """How long a typical call takes while the target is idle."""
        times = [
            calibration.ttft_s + calibration.itl_s * calls.output_tokens.typical
            for calls, calibration in zip(self.scenario.calls, self.calibrations, strict=True)
        ]
        return max(self._weighted(times), 1e-3)

    @property
    def call_tokens(self) -> tuple[float, float]:
        """A typical call's input and output."""
        mix = self.scenario.calls
        output = self._weighted([0 if calls.route == EMBEDDINGS else calls.output_tokens.typical for calls in mix])
        if file := self.file:
            outputs = file.output_tokens + output * (file.calls - file.capped_calls)
            return file.input_tokens / file.calls, outputs / file.calls
        inputs = [
            min(
                calls.typical_input + calibration.tool_tokens,
                (calls.turns > 1 and calibration.context_window) or math.inf,
            )
            for calls, calibration in zip(mix, self.calibrations, strict=True)
        ]
        return self._weighted(inputs), output

    @property
    def most_in_flight(self) -> float:
        """While the target keeps the pace that it has when idle."""
        scenario = self.scenario
        peak_rate = (scenario.rate or 0) * (max(scenario.spike.times, 1) if scenario.spike else 1)
        calls = scenario.users or peak_rate * min(self.call_s, scenario.duration_s or self.call_s)
        return min(calls, scenario.requests or calls)

    @property
    def stagger_s(self) -> float:
        """Users that start together stay in step, and would arrive in bursts for the whole run."""
        scenario = self.scenario
        if scenario.ramp_s is not None:
            return min(scenario.ramp_s, (scenario.duration_s or 2 * scenario.ramp_s) / 2)
        if scenario.capacity:  # over a whole cycle, so that a step has its rate from the start
            return scenario.think_s + min(self.call_s, scenario.capacity.step_s / 5)
        duration_s = scenario.duration_s or 10
        return min(scenario.think_s, duration_s / 2) + min(self.call_s, 2.0, duration_s / 5)

    def _weighted(self, values: list[float]) -> float:
        weights = [calls.weight for calls in self.scenario.calls]
        return sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)
