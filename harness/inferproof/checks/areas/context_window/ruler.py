"""Sizing a prompt to the token without knowing the tokenizer."""

import math
from dataclasses import dataclass

from inferproof.checks.areas.context_window.layouts import ALPHABET, PLAIN, Layout

Size = tuple[int, int]  # units, letters


@dataclass
class Ruler:
    """A straight line through the endpoint's own counts. It is exact near `anchor`, the last size that was counted."""

    layout: Layout
    base: float
    per_unit: float
    per_letter: float
    error: float  # how far off it can be, for each token of distance from the anchor
    anchor: int
    counts: bool = True  # False where the endpoint gave no usable counts

    @classmethod
    def through(cls, layout: Layout, short: tuple[int, int], long: tuple[int, int], per_letter: float) -> "Ruler":
        """Each point is a number of units and the tokens that it was counted as."""
        rise = long[1] - short[1]
        per_unit = rise / (long[0] - short[0])
        return cls(layout, long[1] - per_unit * long[0], per_unit, per_letter, 1 / rise, long[1])

    @classmethod
    def guessed(cls) -> "Ruler":
        """A word is a token, and no fewer than half of one even where a server counts by characters."""
        return cls(PLAIN, 16, len(ALPHABET), 1, error=0.55, anchor=0, counts=False)

    def tokens(self, size: Size) -> int:
        return round(self.base + self.per_unit * size[0] + self.per_letter * size[1])

    def slack(self, tokens: int) -> int:
        whole = self.per_unit.is_integer() and self.per_letter.is_integer() if self.counts else False
        return int(self.error * abs(tokens - self.anchor)) + (not whole)

    def size_for(self, tokens: int, *, at_least: bool = False) -> Size:
        """The nearest size that is no larger than this, or no smaller."""
        units = max(0, int((tokens - self.base) / self.per_unit))
        letters = (tokens - self.base - units * self.per_unit) / self.per_letter
        return units, max(0, math.ceil(letters) if at_least else math.floor(letters))

    def correct(self, size: Size, counted: int) -> None:
        """Move the line through a new count. One that is further off than rounding explains is a finding instead."""
        expected = self.tokens(size)
        if self.counts and abs(counted - expected) <= self.slack(expected):
            self.base, self.anchor = self.base + counted - expected, counted
