"""A rule is a record with a pure function that judges evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Generic, ParamSpec, TypedDict, Unpack

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Area, Level, Stage

MUST, SHOULD = Level.MUST, Level.SHOULD
Evidence = ParamSpec("Evidence")


@dataclass(frozen=True)
class Held:
    """The evidence could have broken the rule, and did not."""


@dataclass(frozen=True)
class Broken:
    expected: str
    got: str
    tolerance: Tolerance | None = None
    kind: str | None = None  # tells it from the rule's other breaches, in the same words under every seed


HELD = Held()
Judgement = Held | Broken | None  # None: this evidence says nothing either way


class Repeat(Enum):
    """What sending a finding's requests again, in order, is good for."""

    COUNTS = auto()  # one breach is proof; repeats only show how often it happens
    CONFIRMS = auto()  # the model's own randomness could explain one breach, so it must recur exactly
    NOTHING = auto()  # it depends on timing or on the server's state: only its check can bring it about again


@dataclass(frozen=True, eq=False)
class Rule(Generic[Evidence]):
    """`judge` takes exchanges by position and facts, which must be JSON data, by keyword.

    A finding stores both, so it can be judged again later, or sent again.
    """

    id: str  # "<area>.<name>", and stable for good
    level: Level
    statement: str
    judge: Callable[Evidence, Judgement]
    universal: bool  # applied to every exchange, whatever made it
    why: str  # how a breach hurts clients
    source: str
    stage: Stage
    explained_by: tuple[str, ...] = ()  # rules whose breach by the same exchange is the root cause
    spoils: tuple[str, ...] = ()  # rules whose evidence cannot be trusted in any exchange, once this one is broken
    repeat: Repeat = Repeat.COUNTS
    optional: bool = False  # an endpoint can offer the whole area and still give it nothing to judge
    needs_room: bool = False  # it takes a small call to be far from the window, which a tiny window belies
    needs: tuple[Feature, ...] = ()  # a rule of meaning holds on every route that can express these
    on: tuple[Route, ...] | None = None  # a rule of spelling belongs to these routes alone; (): to none that write text

    @property
    def routes(self) -> tuple[Route, ...]:
        everywhere = () if self.area in (Area.EMBEDDINGS, Area.BATCH) else ROUTES.values()
        routes = everywhere if self.on is None else self.on
        return tuple(route for route in routes if route.features.issuperset(self.needs))

    @property
    def area(self) -> Area:
        return Area(self.id.partition(".")[0])


AnyRule = Rule[...]


class _Required(TypedDict):
    why: str
    source: str
    stage: Stage


class _Details(_Required, total=False):
    explained_by: tuple[str, ...]
    spoils: tuple[str, ...]
    repeat: Repeat
    optional: bool
    needs_room: bool
    needs: tuple[Feature, ...]
    on: tuple[Route, ...]


def universal_rule(
    rule_id: str, level: Level, statement: str, **details: Unpack[_Details]
) -> Callable[[Callable[[Exchange], Judgement]], Rule[[Exchange]]]:
    """A rule over one exchange of any kind, or with `needs` or `on` of its routes. It returns None for the others."""

    def declare(judge: Callable[[Exchange], Judgement]) -> Rule[[Exchange]]:
        declared = Rule(rule_id, level, statement, judge, True, **details)
        if not (declared.needs or declared.on):
            return declared
        routes = declared.routes
        return replace(declared, judge=lambda exchange: judge(exchange) if exchange.request.route in routes else None)

    return declare


def rule(
    rule_id: str, level: Level, statement: str, **details: Unpack[_Details]
) -> Callable[[Callable[Evidence, Judgement]], Rule[Evidence]]:
    """A rule over the exchanges and facts that a check hands it."""
    return lambda judge: Rule(rule_id, level, statement, judge, False, **details)


def expect(condition: bool, expected: str, got: str, tolerance: Tolerance | None = None) -> Held | Broken:
    return HELD if condition else Broken(expected, got, tolerance)


def shown(value: Any, limit: int = 160) -> str:
    """A value for `expected` or `got`: quoted, and shortened in the middle."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
