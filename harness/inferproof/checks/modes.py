"""Equivalent ways of asking for the same text. About half of all real bugs show in only one of them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from inferproof.api.capabilities import Delivery


@dataclass(frozen=True)
class Mode:
    delivery: Delivery = "whole"
    n: int = 1
    parts: bool = False  # content as a list of parts, not a string

    @property
    def options(self) -> dict[str, Any]:
        """As fields of a Prompt."""
        return {"stream": self.delivery != "whole", "stream_usage": self.delivery == "stream+usage", "n": self.n}


WHOLE, STREAM, STREAM_WITH_USAGE = Mode("whole"), Mode("stream"), Mode("stream+usage")


def each_once(**dimensions: Sequence[Any]) -> list[dict[str, Any]]:
    """The fewest rows that hold every value: from all the first ones to all the last ones."""
    rows = range(max(map(len, dimensions.values())))
    return [{name: values[min(row, len(values) - 1)] for name, values in dimensions.items()} for row in rows]


def pairwise(rng: random.Random, **dimensions: Sequence[Any]) -> list[dict[str, Any]]:
    """Few rows in which every value of each dimension meets every value of each other one."""
    rows = list(product(*(range(len(values)) for values in dimensions.values())))
    rng.shuffle(rows)
    pairs = {row: set(combinations(enumerate(row), min(2, len(row)))) for row in rows}
    uncovered = set().union(*pairs.values())
    chosen = []
    while uncovered:
        best = max(rows, key=lambda row: len(pairs[row] & uncovered))
        uncovered -= pairs[best]
        chosen.append(best)
    # The plainest rows go first, so that a bug that shows everywhere is first met in its simplest form.
    chosen.sort(key=lambda row: sum(map(bool, row)))
    return [{name: values[at] for (name, values), at in zip(dimensions.items(), row, strict=True)} for row in chosen]
