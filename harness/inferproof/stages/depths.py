"""How far into a call each of the server's checks lies."""

from dataclasses import dataclass
from itertools import pairwise

from inferproof.stages.estimate import ZERO, Estimate, median, shift
from inferproof.stages.observations import LEAST_SAMPLES, Observations
from inferproof.stages.rung import Rung
from inferproof.vocabulary import Stage

_CLEARLY_MS = 2.0
_FEWEST_FOR_A_MARK = 2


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
    smaller = next((rung for rung in seen.ladder if rung.stage is Stage.TOKENIZER), None)
    larger = seen.larger_overflow
    if not smaller or not larger or min(len(smaller.times_ms), len(larger.times_ms)) < LEAST_SAMPLES:
        return ZERO
    more_tokens = (larger.prompt_tokens or 0) - (smaller.prompt_tokens or 0)
    longer = shift(smaller.times_ms, larger.times_ms)
    return longer * (1 / more_tokens) if more_tokens > 0 and longer.low > 0 else ZERO


def usable_marks(
    ladder: list[Rung], first_token: Mark, prompt_tokens: int, per_token: Estimate
) -> tuple[list[Mark], list[Rung]]:
    """The marks, ending with the first token, and the rungs left out for taking longer than a deeper probe.

    Such a refusal does work that a good call does not: a look-up that misses its cache, or a deliberate wait.
    """
    marks, slow = [first_token], []
    for rung in reversed(ladder):
        if len(rung.times_ms) < _FEWEST_FOR_A_MARK:
            continue
        mark = Mark(rung, rung.times_ms, per_token * (prompt_tokens - (rung.prompt_tokens or prompt_tokens)))
        deeper = marks[0]
        if deeper.rung and deeper.rung.stage is rung.stage:
            # A handful of bad-key samples stands for the stage only where they clearly differ from the many.
            step = deeper.after(mark)
            if 2 * len(deeper.times_ms) < len(mark.times_ms) and max(step.low, -step.high) < _CLEARLY_MS / 2:
                marks[0] = mark
        elif deeper.after(mark).high < -_CLEARLY_MS:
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
