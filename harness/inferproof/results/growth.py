"""Which stage grew between two sets of calls."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median

from pydantic import BaseModel, Field

_LEAST_MS = 2.0
_LEAST_SHARE_OF_CALL = 0.05


class Growth(BaseModel):
    stage: str = Field(description="A stage, several joined by +, or unreported.")
    before_ms: float
    after_ms: float
    share: float = Field(description="Its part of all the growth, from 0 to 1.")


def grown_stage(before: Iterable[Mapping[str, float]], after: Iterable[Mapping[str, float]]) -> Growth | None:
    """The stage whose median grew most; None if none grew by both 2 ms and 5% of a call.

    Each mapping is one call's `wire.timing.stage_times`, or a summary of many calls in the same form.
    """
    old, new = _medians(before), _medians(after)
    grown = {name: new[name] - old[name] for name in old if name in new and new[name] > old[name]}
    if not grown:
        return None
    name = max(grown, key=lambda name: grown[name])
    if grown[name] < max(_LEAST_MS, _LEAST_SHARE_OF_CALL * sum(old.values())):
        return None
    share = grown[name] / sum(grown.values())
    return Growth(stage=name, before_ms=round(old[name], 3), after_ms=round(new[name], 3), share=round(share, 3))


def _medians(calls: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Of the calls that divide their time in the commonest way: names from different divisions would overlap."""
    alike: defaultdict[frozenset[str], list[Mapping[str, float]]] = defaultdict(list)
    for call in calls:
        alike[frozenset(call)].append(call)
    chosen: list[Mapping[str, float]] = max(alike.values(), key=len, default=[{}])
    return {name: median(call[name] for call in chosen) for name in chosen[0]}
