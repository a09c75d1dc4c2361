"""Whether two fingerprints are of one model."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations, product
from statistics import median
from typing import Literal, NamedTuple

from inferproof.results.fingerprint import Fingerprint
from inferproof.rules.identity.samples import (
    CLOSE_NATS,
    OPENING_CHARACTERS,
    Apart,
    Sample,
    count_gap,
    distance,
    parts_at,
)

FALSE_ALARMS = 0.01  # shared by the two tests: of the token counts, and of the answers
# The share of prompts that a change of cache or batch may move for good. No run's own noise shows these.
_TIPPED_BY_ARITHMETIC = {"prompt_tokens": 0.05, "logprobs": 0.05, "text": 0.2}
_FEWEST_PROMPTS = 16
_MOST_FAR, _MOST_PARTED_THOUGHTS = 0.1, 0.4  # shares of the pairs of calls, for `same`

Four = tuple[Sample, Sample, Sample, Sample]  # one prompt's: two of each run
Pair = tuple[int, int]  # of places in a Four
Table = dict[Pair, Apart]


class Likeness(NamedTuple):
    verdict: Literal["same", "differs", "cannot tell"]
    detail: str


class _Signal:
    """One field of `Apart`, over the prompts whose four calls all show it."""

    def __init__(self, name: str, prompts: Sequence[tuple[Four, Table]]) -> None:
        self.name, self.fours, self._far = name, list[Four](), list[set[Pair]]()
        for four, table in prompts:
            if all(getattr(apart, name) is not None for apart in table.values()):
                self.fours.append(four)
                far = [pair for pair, apart in table.items() if getattr(apart, name)]
                self._far.append({*far, *((other, one) for one, other in far)})

    def between(self, measure: Callable[[Sample, Sample], float | None]) -> list[float]:
        pairs = (pair for four in self.fours for pair in product(four[:2], four[2:]))
        return [found for pair in pairs if (found := measure(*pair)) is not None]

    @property
    def far_share(self) -> float:
        return sum(pair in far for far in self._far for pair in product((0, 1), (2, 3))) / (4 * len(self._far))

    def test(self) -> tuple[float, int, int]:
        """The p-value; on how many prompts one run gave a stranger; and of how many calls."""
        chance, prompts, calls = min(self._strangers_among(run) for run in ((0, 1), (2, 3)))
        return min(1, 2 * chance), prompts, calls

    def _strangers_among(self, run: tuple[int, int]) -> tuple[float, int, int]:
        """A stranger is far from both of the other run's calls. There must be more than either null explains."""
        found = [_strangers(far, run) for far in self._far]
        totals = {0: 1.0}  # the exact distribution of their number, if each prompt's calls were dealt out at random
        for far in self._far:
            deals, before, totals = Counter(_strangers(far, one) for one in combinations(range(4), 2)), totals, {}
            for (total, chance), (more, ways) in product(before.items(), deals.items()):
                totals[total + more] = totals.get(total + more, 0) + chance * ways / 6
        by_noise = sum(chance for total, chance in totals.items() if total >= sum(found))
        count, moved, share = len(found), sum(map(bool, found)), _TIPPED_BY_ARITHMETIC[self.name]
        tipped = sum(math.comb(count, k) * share**k * (1 - share) ** (count - k) for k in range(moved, count + 1))
        return max(by_noise, tipped), moved, sum(found)


def _strangers(far: set[Pair], run: Sequence[int]) -> int:
    return sum(all((one, other) in far for other in range(4) if other not in run) for one in run)


def likeness(first: Fingerprint | None, second: Fingerprint | None) -> Likeness:
    if not (first and second):
        return Likeness("cannot tell", "A report has no fingerprint. `check` takes one, in the identity area.")
    if first.route != second.route:
        return Likeness("cannot tell", f"The routes differ: {first.route} and {second.route}. Choose one with --route.")
    fours = [(*pair, *second.samples[prompt]) for prompt, pair in first.samples.items() if prompt in second.samples]
    prompts = [(four, {(a, b): Apart.of(four[a], four[b]) for a, b in combinations(range(4), 2)}) for four in fours]
    counts, answers = _Signal("prompt_tokens", prompts), _Signal("logprobs", prompts)
    if len(answers.fours) < _FEWEST_PROMPTS:
        answers = _Signal("text", prompts if first.greedy and second.greedy else [])
    if differences := [found for signal in (counts, answers) if (found := _difference(signal))]:
        return Likeness("differs", " ".join(differences))
    if len(answers.fours) < _FEWEST_PROMPTS:
        return Likeness("cannot tell", "Too few calls showed log probabilities or greedy text.")
    if counts.fours and counts.far_share > _MOST_FAR:
        return Likeness("cannot tell", "The prompt token counts vary from call to call.")
    if answers.name == "logprobs":
        nats = median(answers.between(distance))
        alike, seen = nats <= CLOSE_NATS, f"Log probabilities differ by a median of {nats:.3f} nats"
        seen += f" ({first.noise.usual_nats or 0:.3f} and {second.noise.usual_nats or 0:.3f} within each run)"
    else:
        parted = len(answers.between(parts_at)) / (4 * len(answers.fours))
        if 2 * len({four[0].text for four in answers.fours}) < len(answers.fours):
            return Likeness("cannot tell", "The answers are set phrases, and come without log probabilities.")
        alike = parted <= _MOST_PARTED_THOUGHTS or not (first.thinks or second.thinks)
        seen = f"Greedy texts differ in {parted:.0%} of pairs"
    if alike and answers.far_share <= _MOST_FAR:
        return Likeness("same", f"{seen}, over {len(answers.fours)} prompts.")
    return Likeness("cannot tell", f"{seen}, and {answers.far_share:.0%} of pairs are far apart. Noise may explain it.")


def _difference(signal: _Signal) -> str | None:
    chance, prompts, calls = signal.test()
    if chance > FALSE_ALARMS / 2:
        return None

    def when_far(measure: Callable[[Sample, Sample], float | None]) -> float:
        return median(signal.between(lambda *pair: measure(*pair) if getattr(Apart.of(*pair), signal.name) else None))

    if signal.name == "prompt_tokens":
        what = f"Prompt token counts differ by {when_far(count_gap):+.0f}"
    elif signal.name == "logprobs":
        what = f"Log probabilities differ by {when_far(distance):.2f} nats"
    else:
        what = f"Greedy texts differ within {OPENING_CHARACTERS} characters"
    count = len(signal.fours)
    return f"{what}, in {calls} of {2 * count} calls and {prompts} of {count} prompts (p = {chance:.1g})."
