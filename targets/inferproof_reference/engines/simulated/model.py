"""The toy language model: a next-token distribution that depends on the whole prompt and on all that came since."""

import enum
import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import tiktoken

from inferproof_reference.engines.simulated.sampling import Distribution, Sampler
from inferproof_reference.engines.simulated.vocabulary import MARKUP, RARE_WORDS, WIDE_WORDS, WORDS

_CANDIDATES = 24  # enough to fill top_logprobs
_OPEN_LOGITS = tuple(-0.3 * rank for rank in range(_CANDIDATES))
_SURE_LOGITS = (0.0, *(-36.0 - 0.3 * rank for rank in range(1, _CANDIDATES)))
_ROWS = 509  # distinct distributions for each place in a sentence
_LONGEST_OVERRUN = 6  # tokens past the planned length before a full stop is certain


class Place(enum.Enum):
    LINE_START = enum.auto()
    AFTER_WORD = enum.auto()
    AFTER_COMMA = enum.auto()
    AFTER_SENTENCE = enum.auto()


# For each place: groups of what can follow, with the group's weight and the place it leads to.
_SPACED = [
    ([f" {word}" for word in group], weight, Place.AFTER_WORD)
    for group, weight in ((WORDS, 60), (RARE_WORDS, 7), (MARKUP, 8), (WIDE_WORDS, 7))
]
_GRAMMAR = {
    Place.LINE_START: [([word.capitalize() for word in WORDS], 1, Place.AFTER_WORD)],
    Place.AFTER_WORD: [
        *_SPACED,
        ([",", ",", ";"], 7, Place.AFTER_COMMA),
        ([".", ".", "!", "?"], 16, Place.AFTER_SENTENCE),
    ],
    Place.AFTER_COMMA: _SPACED,
    Place.AFTER_SENTENCE: [
        ([f" {word.capitalize()}" for word in WORDS], 2, Place.AFTER_WORD),
        (["\n\n", "\n\n", "\n"], 3, Place.LINE_START),
    ],
}


class Drawn(NamedTuple):
    token: int
    among: Distribution


class _Row(NamedTuple):
    distribution: Distribution
    sequels: dict[int, tuple[list[int], Place]]  # by a word's first token: its other tokens, and the place after it


class ToyModel:
    def __init__(self, encoding: tiktoken.Encoding) -> None:
        self.encoding = encoding
        self._rows: dict[tuple[Place, int], _Row] = {}
        self._sure: dict[int, Distribution] = {}

    def prose(self, state: int, length: int | None, sampler: Sampler) -> Iterator[Drawn]:
        """Sentences, up to the first full stop after `length` tokens. `state` stands for all that was read so far."""
        place, written = Place.LINE_START, 0
        while length is None or written < length or place is not Place.AFTER_SENTENCE:
            if length is not None and written > length + _LONGEST_OVERRUN and place is not Place.LINE_START:
                yield from self.recite(["."], sampler)
                return
            row = self._row(place, (state >> 32) % _ROWS)
            token = sampler.draw(row.distribution)
            yield Drawn(token, row.distribution)
            rest, place = row.sequels.get(token, ([], Place.AFTER_WORD))
            yield from self._follow(rest, sampler)
            written += 1 + len(rest)
            state = (state + token + 1) * 6364136223846793005 % (1 << 64)

    def recite(self, pieces: Iterable[str], sampler: Sampler) -> Iterator[Drawn]:
        """Text that the model is sure of. Only a large logit bias moves it."""
        for piece in pieces:
            yield from self._follow(self.encoding.encode_ordinary(piece), sampler)

    def constrained(self, text: str) -> Iterator[Drawn]:
        """Text that a grammar forces."""
        return (Drawn(token, self._sure_of(token)) for token in self.encoding.encode_ordinary(text))

    def _follow(self, tokens: list[int], sampler: Sampler) -> Iterator[Drawn]:
        for token in tokens:
            distribution = self._sure_of(token)
            yield Drawn(sampler.draw(distribution), distribution)

    def _sure_of(self, token: int) -> Distribution:
        if token not in self._sure:
            others = [letter for letter in range(ord("a"), ord("z") + 1) if letter != token]
            self._sure[token] = Distribution((token, *others[: _CANDIDATES - 1]), _SURE_LOGITS)
        return self._sure[token]

    def _row(self, place: Place, number: int) -> _Row:
        if (place, number) not in self._rows:
            chance, groups = random.Random(f"{place.name}/{number}"), _GRAMMAR[place]
            weights = [weight for _, weight, _ in groups]
            sequels: dict[int, tuple[list[int], Place]] = {}
            while len(sequels) < _CANDIDATES:
                [(words, _, following)] = chance.choices(groups, weights)
                first, *rest = self.encoding.encode_ordinary(chance.choice(words))
                sequels.setdefault(first, (rest, following))
            self._rows[place, number] = _Row(Distribution(tuple(sequels), _OPEN_LOGITS), sequels)
        return self._rows[place, number]
