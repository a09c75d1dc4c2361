"""How a call went wrong, in a form that can be recognised in the reply to a smaller request."""

import json
import re
from dataclasses import dataclass

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict
from inferproof.results.breaches import kind_of
from inferproof.results.tally import Case, Tally
from inferproof.rules.rule import AnyRule, Broken
from inferproof.rules.standalone import applicable
from inferproof.vocabulary import Level
from inferproof.wire.failure import failure_cause

_WORD = re.compile(r"\b[^\W\d]{2,}\b")  # ids, sizes and positions hold digits, and change from call to call
_LONGEST_MESSAGE = 20_000


@dataclass(frozen=True)
class Violation:
    rule: AnyRule
    broken: Broken

    @property
    def fails(self) -> bool:
        return self.rule.level is Level.MUST and self.broken.tolerance is None

    @property
    def name(self) -> tuple[str, str]:
        return self.rule.id, kind_of(self.broken, {})


@dataclass(frozen=True)
class Judged:
    exchange: Exchange
    violations: list[Violation]  # failures first
    held: int

    @classmethod
    def of(cls, exchange: Exchange, tally: Tally) -> "Judged":
        found = {rule: tally.apply(rule, Case((exchange,), facts)) for rule, facts in applicable(exchange)}
        violations = [Violation(rule, one) for rule, one in found.items() if isinstance(one, Broken)]
        held = sum(one is not None for one in found.values()) - len(violations)
        return cls(exchange, sorted(violations, key=lambda one: not one.fails), held)


@dataclass(frozen=True)
class Symptom:
    """A broken rule, or without one the failure of the call itself."""

    first: Exchange
    violation: Violation | None = None

    def shows_in(self, other: Judged) -> bool:
        first, exchange = self.first, other.exchange
        if (exchange.status, failure_cause(exchange)) != (first.status, failure_cause(first)):
            return False
        if self.violation:
            return self.violation.name in [one.name for one in other.violations]
        return _same_error(first, exchange)


def _same_error(first: Exchange, second: Exchange) -> bool:
    """The words may differ only where the error quotes its request."""
    before, after = _message(first), _message(second)
    lost, gained = (set(_WORD.findall(a)) - set(_WORD.findall(b)) for a, b in ((before, after), (after, before)))
    # A name from the request is another culprit, unless the error dumps what it was sent.
    dumped = _text(second) if "{" in before and "{" in after else ""
    original = _text(first)
    return all(word in original for word in lost) and all(word in dumped for word in gained)


def _message(exchange: Exchange) -> str:
    error = exchange.reply.error
    said = f"{error.type} {error.code} {as_dict(error.raw).get('param')} {error.message}" if error else ""
    return said[:_LONGEST_MESSAGE].lower()


def _text(exchange: Exchange) -> str:
    return json.dumps(exchange.request.json, ensure_ascii=False).lower() + " none"  # null, as Python prints it
