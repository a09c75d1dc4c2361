"""What a recorder took out or replaced is no finding, nor is a field that the API did not have yet."""

import re
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict, as_number
from inferproof.audit.recorded import PLACEHOLDER
from inferproof.results.tally import Case, Tally
from inferproof.rules.rule import AnyRule, Broken

_LAUNCH = datetime(2025, 3, 1, tzinfo=UTC)
# Fields that Responses gained after its launch, with a time by which OpenAI's own recorded streams have them.
_OWED_FROM = {"sequence_number": datetime(2025, 6, 1, tzinfo=UTC), "logprobs": datetime(2025, 8, 1, tzinfo=UTC)}


@dataclass(frozen=True, eq=False)
class _Watched(Exchange):
    asked: dict[str, str | None] = field(default_factory=dict)

    def header(self, name: str) -> str | None:
        return self.asked.setdefault(name, super().header(name))


def is_excused(tally: Tally, rule: AnyRule, case: Case, broken: Broken) -> bool:
    [exchange] = case.exchanges
    if _is_placeholder(broken.got) or _predates(exchange, broken):
        return True
    # Judged again, to see whether the breach rests on a header that is not there.
    watched = _Watched(**{one.name: getattr(exchange, one.name) for one in fields(Exchange)})
    vars(watched)["reply"] = exchange.reply  # reading it asks for the Content-Type, whatever the rule
    tally.evaluate(rule, Case((watched,), case.facts))
    values = watched.asked.values()
    return None in values and not any(value and value.lower() in broken.got.lower() for value in values)


def _is_placeholder(got: str) -> bool:
    """The value that was wrong, and not just some part of a quoted object."""
    return any(PLACEHOLDER.search(value) for value in re.findall(r"'([^']{1,60})'$", got))


def _predates(exchange: Exchange, broken: Broken) -> bool:
    made = as_number(as_dict(next(iter(exchange.reply.chunks), {}).get("response")).get("created_at")) or 0
    owed = [since.timestamp() for name, since in _OWED_FROM.items() if name in broken.expected]
    return any(_LAUNCH.timestamp() < made < since for since in owed)
