"""Choosing one token from the model's logits."""

import bisect
import functools
import itertools
import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

UNLIKELY = -60.0  # the logit of every token that a distribution does not list
_FRESH_SEEDS = itertools.count()  # no two calls are alike, yet a test that makes the same calls can be repeated
_SLIP_CHANCE = 0.2  # how often a model that is not repeatable takes a close second for the best
_CLOSE = 1.0


class Distribution(NamedTuple):
    """The likely next tokens, best first."""

    tokens: tuple[int, ...]
    logits: tuple[float, ...]

    def logprob(self, token: int) -> float:
        logit = self.logits[self.tokens.index(token)] if token in self.tokens else UNLIKELY
        return logit - _log_total(self.logits)


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    top_k: int  # 0 or -1: no limit
    seed: int | None
    presence_penalty: float
    frequency_penalty: float
    logit_bias: Mapping[int, float]


class Sampler:
    """Draws the tokens of one choice."""

    def __init__(self, sampling: Sampling, choice: int, repeatable: bool) -> None:
        self._sampling, self._repeatable = sampling, repeatable
        seeded = repeatable and sampling.seed is not None
        self._random = random.Random(f"{sampling.seed}/{choice}" if seeded else next(_FRESH_SEEDS))
        self._adjusts = bool(sampling.logit_bias or sampling.presence_penalty or sampling.frequency_penalty)
        self._used: Counter[int] = Counter()

    def draw(self, distribution: Distribution) -> int:
        tokens, logits = self._adjusted(distribution) if self._adjusts else distribution
        odds = _cumulative_odds(logits, self._sampling.temperature, self._sampling.top_p, self._sampling.top_k)
        rank = bisect.bisect_left(odds, self._random.random() * odds[-1])
        if not self._repeatable and rank == 0 and logits[0] - logits[1] < _CLOSE:
            rank = int(self._random.random() < _SLIP_CHANCE)
        self._used[tokens[rank]] += 1
        return tokens[rank]

    def _adjusted(self, distribution: Distribution) -> Distribution:
        sampling = self._sampling
        logits = dict(zip(*distribution, strict=True))
        for token, bias in sampling.logit_bias.items():
            logits[token] = logits.get(token, UNLIKELY) + bias
        for token in logits.keys() & self._used.keys():
            logits[token] -= sampling.presence_penalty + sampling.frequency_penalty * self._used[token]
        ranked = sorted(logits, key=logits.__getitem__, reverse=True)
        return Distribution(tuple(ranked), tuple(logits[token] for token in ranked))


@functools.lru_cache(maxsize=256)
def _cumulative_odds(logits: tuple[float, ...], temperature: float, top_p: float, top_k: int) -> list[float]:
    if temperature == 0:
        return [1.0]
    kept = logits[:top_k] if top_k > 0 else logits
    odds = list(itertools.accumulate(math.exp((logit - logits[0]) / temperature) for logit in kept))
    return odds[: bisect.bisect_left(odds, top_p * odds[-1]) + 1]


@functools.lru_cache(maxsize=16)
def _log_total(logits: tuple[float, ...]) -> float:
    return math.log(sum(map(math.exp, logits)))
