"""A check is a record: the rules that it gathers evidence for, and the function that does so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from inferproof.api.route import Route
from inferproof.checks.obstacles import Inconclusive as Inconclusive
from inferproof.checks.obstacles import Unsupported as Unsupported
from inferproof.checks.probe import Probe
from inferproof.rules.rule import AnyRule


class Phase(IntEnum):
    """Cheap checks go first, so that a budget that runs out costs the fewest verdicts."""

    FREE = 0  # costs nothing on a correct endpoint; with `alone`, it has the whole budget in hand
    BASICS = 1
    FEATURES = 2
    COSTLY = 3
    OWN_QUOTA = 4  # given by the schedule, to what uses up a quota that nothing else needs
    LATER_ROUTES = 5  # given by the schedule, to what repeats a check on another route
    SPARE = 6  # takes a share of the time and budget that are left
    EXHAUSTING = 7  # uses up a quota


@dataclass(frozen=True, eq=False)
class Check:
    name: str
    description: str
    body: Callable[[Probe], None]
    settles: tuple[AnyRule, ...]
    phase: Phase
    each_route: bool
    alone: bool  # no other check runs beside it
    on: Route | None  # it is about this route's own spelling


def check(
    settles: Iterable[AnyRule],
    phase: Phase = Phase.FEATURES,
    *,
    each_route: bool = False,
    on: Route | None = None,
    alone: bool = False,
) -> Callable[[Callable[[Probe], None]], Check]:
    """It runs on the first offered route that any of its rules holds on, or with `each_route` on all of them.

    The function's docstring is what `--dry-run` shows.
    """

    def declare(body: Callable[[Probe], None]) -> Check:
        name, description = body.__name__.replace("_", " "), (body.__doc__ or "").split("\n")[0]
        runs_alone = alone or phase is Phase.EXHAUSTING
        return Check(name, description, body, tuple(settles), phase, each_route or bool(on), runs_alone, on)

    return declare
