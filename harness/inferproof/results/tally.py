"""Applies rules to evidence and keeps the score. Checks, load and chaos all judge through it."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from inferproof.api.exchange import Exchange
from inferproof.results.baseline import mark_known
from inferproof.results.breaches import kind_of, oddity, route_of, route_order
from inferproof.results.checks import MASKED, CheckResult, Finding, Reproduction, RouteResult
from inferproof.results.conditions import conditions_of
from inferproof.results.controls import without_repeated_replies
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.rule import AnyRule, Broken, Held, Judgement
from inferproof.rules.scope import meets_window
from inferproof.target import Target
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Condition, Level, Verdict
from inferproof.wire.curl import curl
from inferproof.wire.recording import StoredExchange
from inferproof.wire.window import quoted_window

MOST_KINDS = 48  # of one rule on one route
_STORED_BYTES_OF_FIRST, _STORED_BYTES_OF_OTHERS = 1 << 18, 1 << 15
_MOST_CURL_LINES = 4
_PRECEDENCE = (Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED, Verdict.ERROR)


@dataclass(frozen=True)
class Case:
    """Evidence, in the form that a rule's function takes."""

    exchanges: tuple[Exchange, ...]
    facts: dict[str, Any] = field(default_factory=dict)
    under_test: str | None = None  # the route, where the check knows it better than the exchanges show

    @cached_property
    def route(self) -> str:
        return self.under_test or route_of(self.exchanges)

    @property
    def size(self) -> int:
        return sum(len(exchange.request.body) + 1 for exchange in self.exchanges)

    @cached_property
    def rank(self) -> tuple[int, int]:
        """Lower makes the better example: the more ordinary request, under the usual key, then the shorter."""
        if not self.exchanges:
            return 0, 0
        request = self.exchanges[0].request
        return 2 * oddity(request.body.decode("latin-1"), request.legal) + (request.key != "main"), self.size

    @property
    def duration_s(self) -> float:
        return sum(exchange.ended_s for exchange in self.exchanges)


@dataclass
class Breach:
    """One kind of breach on one route, with the smallest case that showed it."""

    route: str
    kind: str
    case: Case
    broken: Broken
    only_when: frozenset[Condition] = frozenset()
    count: int = 1
    reproduced: Reproduction | None = None
    slowest: tuple[Case, Broken] | None = None  # for a bug that a short call seldom shows

    @property
    def tolerated(self) -> bool:
        return self.broken.tolerance not in (None, Tolerance.LATE_BLOCK)

    @property
    def rank(self) -> tuple[object, ...]:
        """Lower makes the better finding: a real breach before a dialect, then the better example."""
        odd, size = self.case.rank
        return self.tolerated, odd, route_order(self.route), size

    def add(self, other: "Breach") -> None:
        self.count += 1
        self.only_when &= other.only_when
        slowest = self.slowest or (self.case, self.broken)
        self.slowest = max(slowest, (other.case, other.broken), key=lambda seen: seen[0].duration_s)
        if other.rank < self.rank:
            self.case, self.broken, self.reproduced = other.case, other.broken, None


@dataclass
class Score:
    """Of a rule, on one route or on all."""

    held: int = 0
    broken: int = 0
    breaches: dict[tuple[str, str], Breach] = field(default_factory=dict)  # by route and kind
    masked_by: str | None = None
    doubt: str | None = None  # what may be a breach but could not be proven, and so forbids a pass
    excuse: tuple[Verdict, str] | None = None  # why there may be no evidence
    routes: dict[str, "Score"] = field(default_factory=dict)

    @property
    def smallest(self) -> Breach | None:
        return min(self.breaches.values(), key=lambda breach: breach.rank, default=None)


class Tally:
    """Holds counts, and two cases for each of a bounded number of breaches, so memory does not grow with the run."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.scores: dict[AnyRule, Score] = {}
        self.unreported: set[str] = set()  # rules left out of the run, which must not hide the breach of another
        self.left_out: set[tuple[AnyRule, str]] = set()  # routes on which a rule was not asked for
        self.window = target.profile.context_window  # or what the run has learnt of it so far
        self._breached: WeakKeyDictionary[Exchange, set[str]] = WeakKeyDictionary()
        self._spoilt_by: dict[str, AnyRule] = {}
        self._lock = threading.RLock()

    def score(self, rule: AnyRule, route: str | None = None) -> Score:
        """On every route together, unless one is named."""
        score = self.scores.get(rule) or self.scores.setdefault(rule, Score())
        return score if route is None else score.routes.get(route) or score.routes.setdefault(route, Score())

    def known_breach(self, rule: AnyRule, case: Case, broken: Broken) -> Breach | None:
        """The breach of this route and kind, if the run has met it."""
        return self.score(rule).breaches.get((case.route, kind_of(broken, case.facts)))

    def observe(self, exchange: Exchange) -> list[AnyRule]:
        """Apply every universal rule, and return those that it broke."""
        case = Case((exchange,))
        if exchange.request.generates:  # an embedding model has a window of its own
            self.window = self.window or quoted_window(exchange.reply.error)
        return [rule for rule in universal_rules() if isinstance(self.apply(rule, case), Broken)]

    def apply(self, rule: AnyRule, case: Case) -> Judgement:
        return self.record(rule, case, self.evaluate(rule, case))

    def evaluate(self, rule: AnyRule, case: Case) -> Judgement:
        """Judge without keeping score. A rule that crashes gives `error`, never an accusation."""
        try:
            judgement = rule.judge(*case.exchanges, **case.facts)
        except Exception as error:
            self.excuse(rule, Verdict.ERROR, f"A bug in inferproof: the rule raised {error!r}.")
            return None
        if not isinstance(judgement, Broken):
            return judgement
        if rule.needs_room and self.window and any(meets_window(one, self.window) for one in case.exchanges):
            return None
        return Held() if judgement.tolerance in self.target.profile.tolerances else judgement

    def record(self, rule: AnyRule, case: Case, judgement: Judgement) -> Judgement:
        """Keep score. A breach that another rule's breach explains counts for nothing, and gives None."""
        if judgement is None:
            return None
        with self._lock:
            asked = (rule, case.route) not in self.left_out
            scores = (self.score(rule), self.score(rule, case.route)) if asked else (Score(), Score())
            if isinstance(judgement, Held):
                for score in scores:
                    score.held += 1
                return judgement
            breach = Breach(case.route, kind_of(judgement, case.facts), case, judgement)
            breach.only_when = conditions_of(case.exchanges, every_call=rule.universal)
            cause = self._root_cause(rule, case)
            if rule.id not in self.unreported:
                self._spoilt_by |= dict.fromkeys(rule.spoils, rule)
            for exchange in () if breach.tolerated else case.exchanges:
                self._breached.setdefault(exchange, set()).add(rule.id)
            if cause:
                for score in scores:
                    score.masked_by = score.masked_by or cause
                return None
            self._keep(breach, *scores)
            return judgement

    def _root_cause(self, rule: AnyRule, case: Case) -> str | None:
        breached = set().union(*map(self.breached, case.exchanges)) - self.unreported
        return next((cause for cause in rule.explained_by if cause in breached), None) or self._spoiler(rule, case)

    def _spoiler(self, rule: AnyRule, case: Case) -> str | None:
        if spoiler := self._spoilt_by.get(rule.id):
            there = [self.score(spoiler).routes.get(route_of([one]), Score()) for one in case.exchanges]
            if not there or any(score.broken or score.masked_by or not score.held for score in there):
                return spoiler.id
        return None

    def _keep(self, breach: Breach, overall: Score, on_route: Score) -> None:
        overall.broken += 1
        on_route.broken += 1
        if (breach.route, breach.kind) not in on_route.breaches and len(on_route.breaches) >= MOST_KINDS:
            breach.kind = "further dialects" if breach.tolerated else "further kinds"
        key = breach.route, breach.kind
        if key in on_route.breaches:
            on_route.breaches[key].add(breach)
        else:
            on_route.breaches[key] = overall.breaches[key] = breach

    def breached(self, exchange: Exchange) -> set[str]:
        """The ids of the rules that this exchange took part in breaking."""
        return self._breached.get(exchange, set())

    def excuse(self, rule: AnyRule, verdict: Verdict, reason: str, route: str | None = None) -> None:
        """Say what the verdict is, and why, should the rule end without evidence: at all, or on that route."""
        with self._lock:
            for score in self.score(rule, route), *[self.score(rule)] * (verdict is Verdict.ERROR):
                if score.excuse is None or _PRECEDENCE.index(verdict) > _PRECEDENCE.index(score.excuse[0]):
                    score.excuse = verdict, reason

    def doubt(self, rule: AnyRule, reason: str) -> None:
        score = self.score(rule)
        score.doubt = score.doubt or reason

    def findings(self) -> list[CheckResult]:
        """The results of the rules that were broken."""
        return [self.result(rule) for rule, score in list(self.scores.items()) if score.breaches]

    def result(self, rule: AnyRule) -> CheckResult:
        with self._lock:
            score = self.score(rule)
            self._drop_spoilt(rule, score)
            breaches = sorted(score.breaches.values(), key=lambda breach: breach.rank)
            routes = {name: _summed(rule, one) for name, one in sorted(score.routes.items()) if one != Score()}
        result = CheckResult(
            **{name: getattr(rule, name) for name in ("id", "area", "level", "statement", "why", "source", "stage")},
            **dict(_summed(rule, score)),
            optional=rule.optional,
            routes=routes,
            breaches=[self._finding(rule, breach, first=breach is breaches[0]) for breach in breaches],
        )
        return mark_known(result, self.target.profile.known_failures)

    def _drop_spoilt(self, rule: AnyRule, overall: Score) -> None:
        """Checks run side by side, so a root cause may be found after what it explains."""
        for key, breach in list(overall.breaches.items()):
            if cause := self._spoiler(rule, breach.case):
                for score in overall, overall.routes[breach.route]:
                    del score.breaches[key]
                    score.broken, score.masked_by = score.broken - breach.count, score.masked_by or cause

    def _finding(self, rule: AnyRule, breach: Breach, *, first: bool) -> Finding:
        exchanges = breach.case.exchanges
        requests = list(dict.fromkeys(exchange.request for exchange in exchanges))
        share = max((_STORED_BYTES_OF_FIRST if first else _STORED_BYTES_OF_OTHERS) // max(len(exchanges), 1), 1024)
        return Finding(
            route=breach.route,
            kind=breach.kind,
            verdict=_severity(rule, breach),
            count=breach.count,
            only_when=sorted(breach.only_when),
            expected=breach.broken.expected,
            got=breach.broken.got,
            tolerance=breach.broken.tolerance,
            curl=[curl(request, self.target) for request in requests[:_MOST_CURL_LINES]],
            request_ids=[exchange.request_id for exchange in exchanges if exchange.request_id],
            reproduced=breach.reproduced,
            exchanges=without_repeated_replies([StoredExchange.of(exchange, share) for exchange in exchanges]),
            facts=breach.case.facts,
        )


def _severity(rule: AnyRule, breach: Breach) -> Verdict:
    return Verdict.FAIL if rule.level is Level.MUST and not breach.tolerated else Verdict.WARN


def _summed(rule: AnyRule, score: Score) -> RouteResult:
    verdict, reason = _verdict(rule, score)
    return RouteResult(verdict=verdict, held=score.held, broken=score.broken, reason=reason)


def _verdict(rule: AnyRule, score: Score) -> tuple[Verdict, str | None]:
    if score.smallest:
        return _severity(rule, score.smallest), None
    if score.excuse and score.excuse[0] is Verdict.ERROR:
        return score.excuse
    if score.masked_by:
        return Verdict.INCONCLUSIVE, f"{MASKED} {score.masked_by}. Fix that to settle it."
    if score.doubt:
        return Verdict.INCONCLUSIVE, score.doubt
    if score.held:
        return Verdict.PASS, None
    # A feature is missing only if it is missing on every route.
    excuses = sorted((one.excuse for one in score.routes.values() if one.excuse), key=lambda e: _PRECEDENCE.index(e[0]))
    return score.excuse or next(iter(excuses), (Verdict.INCONCLUSIVE, "No reply in this run put the rule to the test."))
