"""Hypothesis, bounded: every example costs real calls, so both searching and shrinking have a hard end."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky, Unsatisfiable

from inferproof_base.files import cache_dir

Value = TypeVar("Value")


class StopSearching(BaseException):
    """Not an Exception, so that Hypothesis lets it through at once."""


class _Counterexample(Exception):
    pass


def search(
    strategy: st.SearchStrategy[Value],
    broken_by: Callable[[Value], set[str]],
    *,
    examples: int,
    shrinks: int,
    seed: int,
) -> None:
    """Try values until one breaks something, then smaller ones that break the same thing."""
    set_hypothesis_home_dir(cache_dir() / "hypothesis")  # or it leaves a folder wherever the command is run
    outcomes: dict[str, set[str]] = {}  # an endpoint need not be repeatable, so each value is tried once
    hunted: set[str] = set()
    tries_left = examples
    escaped: list[Exception] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples * 4 + 4,
        phases=(Phase.generate, Phase.shrink),
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @hypothesis.given(st.integers(0, 1 << 30), strategy)
    def attempt(salt: int, value: Value) -> None:
        nonlocal tries_left
        if salt == 0:
            return  # Hypothesis opens with the simplest value, which would waste a search of one example
        if repr(value) not in outcomes:
            tries_left -= 1
            try:
                outcomes[repr(value)] = broken_by(value)
            except Exception as error:
                escaped.append(error)
                raise StopSearching from None
        broken = outcomes[repr(value)]
        if broken and not hunted:
            hunted.update(broken)
            tries_left = shrinks
        if tries_left <= 0:
            raise StopSearching
        if broken & hunted:
            raise _Counterexample

    with contextlib.suppress(StopSearching, _Counterexample, Flaky, Unsatisfiable):
        attempt()
    if escaped:
        raise escaped[0]
