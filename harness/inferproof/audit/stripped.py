"""What a recorder took out or replaced is no finding."""

from dataclasses import dataclass, field, fields

from inferproof.api.exchange import Exchange
from inferproof.audit.recorded import PLACEHOLDER
from inferproof.results.tally import Case, Tally
from inferproof.rules.rule import AnyRule, Broken


@dataclass(frozen=True, eq=False)
class _Watched(Exchange):
    asked: dict[str, str | None] = field(default_factory=dict)

    def header(self, name: str) -> str | None:
        return self.asked.setdefault(name, super().header(name))


def may_be_the_recorders(tally: Tally, rule: AnyRule, case: Case, broken: Broken) -> bool:
    """The breach quotes a placeholder, or rests on a header that is not there."""
    if PLACEHOLDER.search(broken.got[:200]) and len(broken.got) < 200:
        return True
    [exchange] = case.exchanges
    watched = _Watched(**{one.name: getattr(exchange, one.name) for one in fields(Exchange)})
    vars(watched)["reply"] = exchange.reply  # reading it asks for the Content-Type, whatever the rule
    tally.evaluate(rule, Case((watched,), case.facts))
    values = watched.asked.values()
    return None in values and not any(value and value.lower() in broken.got.lower() for value in values)
