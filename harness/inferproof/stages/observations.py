"""Everything that the probes saw. The analysis reads this and sends nothing."""

from collections import Counter
from dataclasses import dataclass, field

from inferproof.results.stages import Queueing
from inferproof.stages.rung import Rung
from inferproof.stages.sample import Sample

LEAST_SAMPLES = 3


@dataclass
class Observations:
    tokens_counted: bool = True
    streamed: bool = True
    connections_ms: dict[str, list[float]] = field(default_factory=dict)
    ladder: list[Rung] = field(default_factory=list)  # in the server's order
    larger_overflow: Rung | None = None
    usual: list[Sample] = field(default_factory=list)  # the call that the waterfall shows
    whole: list[Sample] = field(default_factory=list)  # the same, not streamed
    one_token: list[Sample] = field(default_factory=list)  # the same prompt length, the shortest answer
    long: list[Sample] = field(default_factory=list)  # a long prompt, the shortest answer
    repeated: list[Sample] = field(default_factory=list)  # a long prompt that was sent before
    queueing: Queueing | None = None
    throttled_ms: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)

    @property
    def enough(self) -> bool:
        return min(len(self.usual), len(self.one_token), len(self.long)) >= LEAST_SAMPLES
