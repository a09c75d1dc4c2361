"""Schedules of faults, which Hypothesis draws, and shrinks while they break the same invariant."""

import random
from collections.abc import Callable
from itertools import count, product
from typing import Any

from hypothesis import strategies as st

from inferproof.chaos.moment import Moment
from inferproof.chaos.scenario import Scenario
from inferproof.checks.search import StopSearching, search
from inferproof.results.faults import FaultResult, LinkName
from inferproof.vocabulary import Verdict

_LONGEST = 5
_MOST_SHRINKS, _MOST_OFFERS = 16, 400  # runs, and the candidates that they are picked from
_UNDER_WAY = [Moment.AFTER_HEADERS, Moment.MID_STREAM]
Table = dict[str, Any]


def _faults_on(link: LinkName) -> st.SearchStrategy[Table]:
    def kind(name: str, **choices: list[Any]) -> st.SearchStrategy[Table]:
        # One choice for all its settings: Hypothesis is slow to delete what takes many.
        settings = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
        return st.sampled_from([{"link": link, "kind": name, **one} for one in settings])

    redis = link == "gateway-redis"
    moments = [Moment.BEFORE_CONNECT] if redis else list(Moment)
    directions, keep, attempts = ["reply", "request"], [None, True, True], [None, 1]
    kinds = [
        kind("latency", latency_ms=[20, 60, 150], direction=directions, keep=keep),
        kind("slice", bytes=[64, 19, 7], direction=directions, keep=keep),
        kind("bandwidth", kilobytes_per_s=[64, 16], keep=keep),
        kind("reset", when=moments),
        kind("cut", when=moments, after_bytes=list(range(1, 9 if redis else 401))),
        kind("down", when=moments),
    ]
    if link == "gateway-engine":
        kinds += [
            kind("status", status=[500, 503, 429], attempts=attempts),
            kind("hang-up", when=moments, attempts=attempts),
            kind("early-end", when=_UNDER_WAY, attempts=attempts),
            kind("error-event", when=_UNDER_WAY, attempts=attempts),
        ]
    return st.one_of(kinds)


def _tidied(faults: list[Table]) -> list[Table]:
    """The last has no later fault to overlap with."""
    faults = [*faults[:-1], faults[-1] | {"keep": None}]
    return [{key: value for key, value in fault.items() if value is not None} for fault in faults]


def _is_part(faults: list[Table], whole: list[Table]) -> bool:
    """With faults or overlaps left out. A run takes seconds, so none is spent on other faults in their place."""
    rest = iter(whole)
    return all(any(fault in (one, _tidied([one])[0]) for one in rest) for fault in faults)


def run_schedule(number: int, links: list[LinkName], seed: int, run: Callable[[Scenario], FaultResult]) -> FaultResult:
    """The result of one schedule of two faults or more; if that fails, of the smallest that fails alike."""
    strategy = st.lists(st.one_of([_faults_on(link) for link in links]), min_size=1, max_size=_LONGEST).map(_tidied)
    kept: list[tuple[list[Table], FaultResult]] = []
    runs = count()
    hunted: set[str] = set()

    def broken_by(faults: list[Table]) -> set[str]:
        if not (_is_part(faults, kept[-1][0]) if kept else len(faults) > 1):
            return set()
        if next(runs) > _MOST_SHRINKS:
            raise StopSearching
        table = {"name": f"schedule-{number}", "description": f"Generated from seed {seed}.", "fault": faults}
        result = run(scenario := Scenario.model_validate(table))
        result.scenario_toml = scenario.as_toml()
        failed = [finding.id for finding in result.findings if finding.verdict is Verdict.FAIL]
        if not kept:
            hunted.update(failed[:1])
        if not kept or hunted.intersection(failed):
            kept.append((faults, result))
        return hunted.intersection(failed)

    seeds = random.Random(f"{seed}/{number}")
    while not kept:
        search(strategy, broken_by, examples=1, shrinks=_MOST_OFFERS, seed=seeds.getrandbits(32))
    return kept[-1][1]
