"""Applies rules to evidence and keeps the score. Checks, load and chaos all judge through it."""

import threading
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from inferproof.api.exchange import CHAT, Exchange
from inferproof.results.checks import CheckResult, Finding, Reproduction
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.rule import AnyRule, Broken, Held, Judgement
from inferproof.rules.scope import meets_window
from inferproof.target import Target
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Level, Verdict
from inferproof.wire.curl import curl
from inferproof.wire.recording import StoredExchange
from inferproof.wire.window import quoted_window

_STORED_BYTES_PER_FINDING = 1 << 18
_MOST_CURL_LINES = 4
_PRECEDENCE = (Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED, Verdict.ERROR)


@dataclass(frozen=True)
class Case:
    """Evidence, in the form that a rule's function takes."""

    exchanges: tuple[Exchange, ...]
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(len(exchange.request.body) + 1 for exchange in self.exchanges)

    @property
    def duration_s(self) -> float:
        return sum(exchange.ended_s for exchange in self.exchanges)


@dataclass
class Breach:
    case: Case
    broken: Broken
    reproduced: Reproduction | None = None

    @property
    def tolerated(self) -> bool:
        return self.broken.tolerance not in (None, Tolerance.LATE_BLOCK)

    @property
    def rank(self) -> tuple[bool, int]:
        """Lower makes the better finding: a real breach before a dialect, then the shorter requests."""
        return self.tolerated, self.case.size


@dataclass
class Score:
    held: int = 0
    broken: int = 0
    smallest: Breach | None = None
    slowest: Breach | None = None  # for a bug that a short call seldom shows
    masked_by: str | None = None
    excuse: tuple[Verdict, str] | None = None  # why there may be no evidence


class Tally:
    """Holds counts and two breaches for each rule, so its memory does not grow with the run."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.scores: dict[AnyRule, Score] = {}
        self.unreported: set[str] = set()  # rules left out of the run, which must not hide the breach of another
        self.window = target.profile.context_window  # or what the run has learnt of it so far
        self._breached: WeakKeyDictionary[Exchange, set[str]] = WeakKeyDictionary()
        self._spoilt_by: dict[str, list[str]] = {}
        self._lock = threading.RLock()

    def score(self, rule: AnyRule) -> Score:
        return self.scores.get(rule) or self.scores.setdefault(rule, Score())

    def observe(self, exchange: Exchange) -> list[AnyRule]:
        """Apply every universal rule, and return those that it broke."""
        case = Case((exchange,))
        if exchange.request.path == CHAT:  # an embedding model has a window of its own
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
            score = self.score(rule)
            if isinstance(judgement, Held):
                score.held += 1
                return judgement
            breach = Breach(case, judgement)
            breached = set().union(*map(self.breached, case.exchanges)) - self.unreported
            causes = [cause for cause in rule.explained_by if cause in breached] or self._spoilt_by.get(rule.id)
            if rule.id not in self.unreported:
                self._spoilt_by |= {spoilt: [rule.id] for spoilt in rule.spoils}
            for exchange in () if breach.tolerated else case.exchanges:
                self._breached.setdefault(exchange, set()).add(rule.id)
            if causes:
                score.masked_by = score.masked_by or causes[0]
                return None
            score.broken += 1
            if score.smallest is None or breach.rank < score.smallest.rank:
                score.smallest = breach
            if not breach.tolerated and (score.slowest is None or case.duration_s > score.slowest.case.duration_s):
                score.slowest = breach
            return judgement

    def breached(self, exchange: Exchange) -> set[str]:
        """The ids of the rules that this exchange took part in breaking."""
        return self._breached.get(exchange, set())

    def excuse(self, rule: AnyRule, verdict: Verdict, reason: str) -> None:
        """Say what the verdict is, and why, should the rule end without evidence."""
        score = self.score(rule)
        if score.excuse is None or _PRECEDENCE.index(verdict) > _PRECEDENCE.index(score.excuse[0]):
            score.excuse = verdict, reason

    def findings(self) -> list[CheckResult]:
        """The results of the rules that were broken."""
        return [self.result(rule) for rule, score in list(self.scores.items()) if score.smallest]

    def result(self, rule: AnyRule) -> CheckResult:
        score = self.score(rule)
        verdict, reason = _verdict(rule, score)
        known = {entry.id: entry.reason for entry in self.target.profile.known_failures}
        return CheckResult(
            **{name: getattr(rule, name) for name in ("id", "area", "level", "statement", "why", "source", "stage")},
            optional=rule.optional,
            verdict=verdict,
            held=score.held,
            broken=score.broken,
            reason=reason,
            known_failure=known.get(rule.id),
            finding=self._finding(score.smallest) if score.smallest else None,
        )

    def _finding(self, breach: Breach) -> Finding:
        exchanges = breach.case.exchanges
        requests = list(dict.fromkeys(exchange.request for exchange in exchanges))
        share = max(_STORED_BYTES_PER_FINDING // max(len(exchanges), 1), 1024)
        return Finding(
            expected=breach.broken.expected,
            got=breach.broken.got,
            tolerance=breach.broken.tolerance,
            curl=[curl(request, self.target) for request in requests[:_MOST_CURL_LINES]],
            request_ids=[exchange.request_id for exchange in exchanges if exchange.request_id],
            reproduced=breach.reproduced,
            exchanges=[StoredExchange.of(exchange, share) for exchange in exchanges],
            facts=breach.case.facts,
        )


def _verdict(rule: AnyRule, score: Score) -> tuple[Verdict, str | None]:
    if score.smallest:
        return Verdict.FAIL if rule.level is Level.MUST and not score.smallest.tolerated else Verdict.WARN, None
    if score.excuse and score.excuse[0] is Verdict.ERROR:
        return score.excuse
    if score.masked_by:
        return Verdict.INCONCLUSIVE, f"What went wrong here follows from {score.masked_by}. Fix that to settle it."
    if score.held:
        return Verdict.PASS, None
    return score.excuse or (Verdict.INCONCLUSIVE, "No reply in this run put the rule to the test.")
