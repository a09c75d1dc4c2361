"""One entry of the waterfall, while its figures are still estimates."""

from dataclasses import dataclass

from inferproof.results.stages import Basis, StageTime
from inferproof.stages.estimate import Estimate
from inferproof.wire.timing import stages_in

ENGINE_STAGES = {"prefill", "decode"}


@dataclass(frozen=True)
class Part:
    name: str
    time: Estimate
    basis: Basis
    how: str
    per_token: Estimate | None = None

    @property
    def stages(self) -> frozenset[str]:
        return stages_in(self.name)

    def entry(self) -> StageTime:
        entry = StageTime(name=self.name, basis=self.basis, how=self.how, **self.time.figure().model_dump())
        if rate := self.per_token:
            figures = (round(figure, 5) for figure in (rate.value, rate.low, rate.high))
            entry.per_token_ms, entry.per_token_low_ms, entry.per_token_high_ms = figures
        return entry
