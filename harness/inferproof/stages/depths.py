"""How far into a call each of the server's checks lies."""

from dataclasses import dataclass
from itertools import pairwise

from inferproof.stages.estimate import ZERO, Estimate, median, shift, slope
from inferproof.stages.observations import Observations
from inferproof.stages.rung import Rung
from inferproof.vocabulary import Stage

_CLEARLY_MS = 2.0
_LEAST_SAMPLES = 2


@dataclass(frozen=True)
class Mark:
    """A moment in the usual call: the last check of a stage, or without a rung the first token."""

    rung: Rung | None
    times_ms: list[float]
    correction: Estimate = ZERO

    def after(self, earlier: "Mark") -> Estimate:
        return shift(earlier.times_ms, self.times_ms) + self.correction - earlier.correction


def refusal_slope(seen: Observations) -> Estimate:
    """What each prompt token costs up to the window check; zero unless that is clear."""
    rungs = [*(rung for rung in seen.ladder if rung.stage is Stage.TOKENIZER), seen.larger_overflow]
    points = [[(rung.prompt_tokens or 0, ms) for ms in rung.times_ms] for rung in rungs if rung]
    found = slope(points[0], points[1]) if len(points) == 2 else None
    return found if found and found.low > 0 else ZERO


def usable_marks(
    ladder: list[Rung], first_token: Mark, prompt_tokens: int, per_token: Estimate
) -> tuple[list[Mark], list[Rung]]:
    """The marks, ending with the first token, and the rungs left out for taking longer than a deeper probe.

    Such a refusal does work that a good call does not: a look-up that misses its cache, or a deliberate wait.
    """
    marks, slow = [first_token], []
    for rung in reversed(ladder):
        deeper = marks[0].rung
        if len(rung.times_ms) < _LEAST_SAMPLES or (deeper and deeper.stage is rung.stage):
            continue
        mark = Mark(rung, rung.times_ms, per_token * (prompt_tokens - (rung.prompt_tokens or prompt_tokens)))
        if marks[0].after(mark).high < -_CLEARLY_MS:
            slow.append(rung)
        else:
            marks.insert(0, mark)
    return marks, slow


def spans(marks: list[Mark], round_trip: Estimate) -> list[Estimate]:
    """The server's time from each mark's predecessor to it. None is negative, and together they reach the last."""
    depths = [median(marks[0].times_ms) + marks[0].correction - round_trip]
    for earlier, mark in pairwise(marks):
        depths.append(depths[-1] + mark.after(earlier))
    depths[-1] = depths[-1].at_least(0)
    for index in reversed(range(len(depths) - 1)):
        depths[index] = depths[index].at_most(depths[index + 1]).at_least(0)
    return [later - earlier for earlier, later in pairwise([ZERO, *depths])]
