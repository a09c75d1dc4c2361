"""Changes that have one cause, as one."""

from collections.abc import Iterable
from typing import NamedTuple

from inferproof.report.compare.changes import KINDS, Change
from inferproof.report.harms import Harm, meanings


class ChangeGroup(NamedTuple):
    lead: Change
    followers: list[Change]


def grouped(changes: Iterable[Change]) -> list[ChangeGroup]:
    """Regressions first, by harm. What got better never hides behind what got worse."""
    groups: dict[tuple[bool, str], list[Change]] = {}
    for change in sorted(changes, key=_rank):
        groups.setdefault((change.kind == "improved", change.cause or change.subject), []).append(change)
    for (_, cause), members in groups.items():  # a rule or a route leads what follows from it
        members.sort(
            key=lambda one: (KINDS.index(one.kind), one.subject != cause, not one.subject.startswith("route "))
        )
    return [ChangeGroup(lead, followers) for lead, *followers in groups.values()]


def _rank(change: Change) -> tuple[int, int]:
    """What no broken rule causes, such as a lost feature or a slower figure, stands with what breaks clients."""
    known = meanings().get(change.cause)
    return KINDS.index(change.kind), (known.harm if known else Harm.CLIENT).rank
