"""What a check works with: building requests, sending them, and handing the evidence to rules."""

import copy
import random
import secrets
import threading
from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self, TypeVar

from hypothesis.strategies import SearchStrategy

from inferproof.api.capabilities import Capabilities
from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Feature, Prompt, Turn, user
from inferproof.api.route import Route
from inferproof.checks.modes import WHOLE, Mode, each_once, pairwise
from inferproof.checks.obstacles import Inconclusive, Unsupported
from inferproof.checks.search import search
from inferproof.checks.sender import Sender
from inferproof.job import Job
from inferproof.results.checks import Reproduction
from inferproof.results.tally import Case, Score, Tally
from inferproof.rules.rule import HELD, AnyRule, Broken, Evidence, Judgement, Repeat, Rule
from inferproof.target import Key
from inferproof.vocabulary import Verdict
from inferproof.wire.window import stated_window

Value = TypeVar("Value")
_CONFIRMATIONS = 3
_THOROUGH_FACTOR = 5


class Probe:
    """Bound to one route. `on` gives a view of another, with the same score, sender and shared evidence."""

    def __init__(self, job: Job) -> None:
        self.job, self.thorough = job, job.thorough
        self.preflight = job.preflight
        self.target, self.profile, self.budget = job.target, job.target.profile, job.budget
        self.tally = Tally(job.target)
        if stated := stated_window(job.target, job.preflight):
            self.tally.window = stated.tokens
        self.sender = Sender(job, self.tally)
        self.route = job.preflight.capabilities.route
        self.under_test: Route | None = None  # the route that evidence and excuses count for, where checks take turns
        self.selected: Sequence[Route] = (self.route,)  # those that the running check is to cover, if offered
        self.offered: Container[Route] = self.selected
        self.rng = random.Random(job.seed)  # seeded anew for each check
        self.owed_tokens = 0  # about what the checks and parts that follow will need
        self.shrinking = False  # `explore` has found a counterexample
        self._shared: dict[object, Any] = {}
        self._making: dict[object, threading.Lock] = {}

    def on(self, route: Route) -> Self:
        other = copy.copy(self)
        other.route = route
        return other

    def each_route(self) -> list[Self]:
        """For a check that runs once and weighs the routes against each other: a probe that tests each."""
        probes = [self.on(route) for route in self.selected if route in self.offered]
        for probe in probes:
            probe.under_test = probe.route
        return probes

    @property
    def capabilities(self) -> Capabilities:
        return self.job.capabilities(self.route)

    def has(self, *features: Feature) -> bool:
        """Whether the route can express them. The endpoint may still refuse them."""
        return self.route.features.issuperset(features)

    def reference(self, *features: Feature) -> Self | None:
        """The first route, to compare this one with. None on that route itself, and where there is no other."""
        able = (route for route in self.job.chosen_routes if route.features.issuperset(features))
        first = next((route for route in able if self.job.capabilities(route).offered), self.route)
        return None if first is self.route else self.on(first)

    @property
    def deep(self) -> bool:
        """Every case is tried on the first route. The others get the fewest calls that take each path."""
        return self.thorough or self.reference() is None

    def build(
        self,
        said: str | Sequence[Turn] | Prompt,
        mode: Mode = WHOLE,
        *,
        cap: int | None = 16,
        greedy: bool = True,
        key: Key = "main",
        legal: bool = True,
        **options: Any,
    ) -> Request:
        """A request on this route. Other keywords are fields of its Prompt. A cap under the route's floor is raised."""
        if not isinstance(said, Prompt):
            said = Prompt([user(said)] if isinstance(said, str) else said, cap=cap)
        prompt = replace(said, **mode.options | options)
        if mode.parts:
            prompt = replace(prompt, turns=[turn.in_parts() for turn in prompt.turns])
        return replace(self.capabilities.request(prompt, greedy=greedy), key=key, legal=legal)

    def ask(self, said: str | Sequence[Turn] | Prompt, mode: Mode = WHOLE, **options: Any) -> Exchange:
        """`build`, then `send`."""
        return self.send(self.build(said, mode, **options))

    def shared(self, make: Callable[["Probe"], Value]) -> Value:
        """What several checks build on: made once for each route. What stopped the first stops the others too."""
        with self._making.setdefault((make, self.route), threading.Lock()):
            if (make, self.route) not in self._shared:
                maker = self.on(self.route)
                maker.rng = random.Random(f"{self.job.seed} {make.__name__}")  # the same, whichever check comes first
                try:
                    self._shared[make, self.route] = make(maker)
                except (Inconclusive, Unsupported) as obstacle:
                    self._shared[make, self.route] = obstacle
        found: Value = self._shared[make, self.route]
        if isinstance(found, Exception):
            raise found
        return found

    def shared_by_routes(self, make: Callable[["Probe"], Value]) -> Value:
        """The same, made once for all routes."""
        return self.on(self.preflight.capabilities.route).shared(make)

    @property
    def spare_tokens(self) -> int:
        """What optional work may spend."""
        return self.budget.tokens_left - self.owed_tokens

    def room_for(self, tokens: int) -> int:
        """A cap under which about this much text appears, even if the model thinks first."""
        return tokens + self.capabilities.thinking_tokens

    def send(self, request: Request, *, reserve: int | None = None) -> Exchange:
        """Waits out a 429 and retries a passing fault. Every attempt is judged by the universal rules.

        `reserve` is the most tokens that the call can cost, where the check knows better than the budget.
        """
        return self.sender.send_with_retries(request, reserve)

    def send_once(self, request: Request, *, reserve: int | None = None) -> Exchange:
        """No 429 is waited out, and only a 5xx is tried again. Safe to call from several threads."""
        return self.sender.once(request, reserve)

    def send_together(self, requests: Sequence[Request]) -> list[Exchange]:
        """One attempt each, all at once."""
        pool = ThreadPoolExecutor(max(len(requests), 1))
        try:
            return list(pool.map(self.send_once, requests))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def judge(self, rule: Rule[Evidence], *exchanges: Evidence.args, **facts: Evidence.kwargs) -> Judgement:
        """Apply a rule and keep score. Judge a root cause before the rules that it explains."""
        if not self._applies(rule):
            return None
        case = self._case([one for one in exchanges if isinstance(one, Exchange)], facts)
        if reason := self.sender.why_void(*case.exchanges):
            self.inconclusive(reason, rule)
            return None
        judgement = self.tally.evaluate(rule, case)
        confirming = isinstance(judgement, Broken) and rule.repeat is Repeat.CONFIRMS
        if confirming and not self._worth_confirming(rule, case, judgement):
            return None
        if confirming and not self._recurs(rule, case, judgement):
            self.inconclusive("What looked wrong did not recur, so the model's own randomness may explain it.", rule)
            return None
        judgement = self.tally.record(rule, case, judgement)
        if isinstance(judgement, Broken):
            self.sender.broken_ids.add(rule.id)
            breach = self.tally.known_breach(rule, case, judgement)
            if confirming and breach and breach.case is case:
                breach.reproduced = Reproduction(broken=_CONFIRMATIONS, tries=_CONFIRMATIONS)
        return judgement

    def _applies(self, rule: AnyRule) -> bool:
        return self.under_test is None or self.under_test in rule.routes or not rule.routes

    def _case(self, exchanges: Sequence[Exchange], facts: dict[str, Any]) -> Case:
        tested = self.under_test and any(one.request.route is self.under_test for one in exchanges)
        return Case(tuple(exchanges), facts, self._route_name if tested else None)

    @property
    def _route_name(self) -> str | None:
        return self.under_test.name if self.under_test else None

    def broken(self, rule: AnyRule) -> bool:
        """Whether the run has broken it already, on the route under test."""
        return bool(self.tally.score(rule, self._route_name).broken)

    def score(self, rule: AnyRule) -> Score:
        """So far, on this probe's route."""
        return self.tally.score(rule, self.route.name)

    def _worth_confirming(self, rule: AnyRule, case: Case, judgement: Judgement) -> bool:
        """Once a breach is known, only a smaller case of it is worth more calls."""
        known = self.tally.known_breach(rule, case, judgement) if isinstance(judgement, Broken) else None
        return known is None or known.tolerated or case.rank < known.case.rank

    def _recurs(self, rule: AnyRule, case: Case, judgement: Judgement) -> bool:
        """A reply cache would repeat a model's chance words, so each confirmation comes from another `user`."""
        requests = [exchange.request for exchange in case.exchanges]
        routes = [self.job.capabilities(one.route) if one.legal and one.route else None for one in requests]
        renamed = all(route and not route.repeatable and route.takes_user for route in routes)
        with self.sender.slots.alone():  # a batch with other calls can change a model's words
            for _ in range(_CONFIRMATIONS):
                name = f"inferproof-{secrets.token_hex(4)}"
                again = tuple(self.send(one.changed(user=name) if renamed else one) for one in requests)
                if self.tally.evaluate(rule, replace(case, exchanges=again)) != judgement:
                    return False
        return True

    def rejudge(self, rule: AnyRule, case: Case) -> tuple[Case, Judgement]:
        """Send the case's requests again, in order, and judge the new replies without keeping score."""
        again = replace(case, exchanges=tuple(self.send(exchange.request) for exchange in case.exchanges))
        return again, self.tally.evaluate(rule, again)

    def held(self, rule: AnyRule, *exchanges: Exchange) -> None:
        """Credit a universal rule that cannot tell by itself that these exchanges put it to the test."""
        if self._applies(rule):
            self.tally.record(rule, self._case(exchanges, {}), HELD)

    def unsupported(self, reason: str, *rules: AnyRule) -> None:
        self.excuse(Verdict.UNSUPPORTED, reason, *rules)

    def inconclusive(self, reason: str, *rules: AnyRule) -> None:
        """Say what would settle these rules, should they end without evidence."""
        self.excuse(Verdict.INCONCLUSIVE, reason, *rules)

    def excuse(self, verdict: Verdict, reason: str, *rules: AnyRule) -> None:
        for one in filter(self._applies, rules):
            self.tally.excuse(one, verdict, reason, self._route_name)

    def crossed(self, *, deep: bool = True, **dimensions: Sequence[Any]) -> list[tuple[Mode, dict[str, Any]]]:
        """Modes that the route offers, crossed pairwise with each other and with the check's own dimensions.

        Name `delivery`, `n` or `parts` to narrow that dimension. Unless `deep`, each value only has to appear.
        """
        offered = {"delivery": "deliveries", "n": "choice_counts", "parts": "content_forms"}
        modes = {name: dimensions.pop(name, None) or getattr(self.capabilities, all_) for name, all_ in offered.items()}
        rows = pairwise(self.rng, **modes, **dimensions) if deep else each_once(**modes, **dimensions)
        return [(Mode(**{name: row.pop(name) for name in modes}), row) for row in rows]

    def delivery_modes(self) -> list[Mode]:
        """Each delivery that the route offers, the plainest first."""
        return [Mode(delivery=delivery) for delivery in self.capabilities.deliveries]

    def plain_modes(self) -> list[Mode]:
        """Unstreamed, and streamed where that is offered."""
        return self.delivery_modes()[:2]

    @property
    def fullest_mode(self) -> Mode:
        """A stream with usage, or else the nearest that is offered: WHOLE where nothing streams."""
        return self.delivery_modes()[-1]

    def whole_and_fullest(self) -> list[Mode]:
        return list(dict.fromkeys([WHOLE, self.fullest_mode]))

    def require_streams(self) -> None:
        if not self.capabilities.streams:
            raise Unsupported("The endpoint refuses `stream: true`.")

    def explore(
        self, strategy: SearchStrategy[Value], attempt: Callable[[Value], object], examples: int = 1, shrinks: int = 10
    ) -> None:
        """Call `attempt` on drawn values. When that breaks a rule for the first time, Hypothesis shrinks the value."""
        known = {rule.id for rule, score in list(self.tally.scores.items()) if score.broken}

        def newly_broken(value: Value) -> set[str]:
            self.sender.broken_ids.clear()
            attempt(value)
            self.shrinking |= bool(self.sender.broken_ids - known)
            return self.sender.broken_ids - known

        factor = _THOROUGH_FACTOR if self.thorough else 1
        search(
            strategy, newly_broken, examples=examples * factor, shrinks=shrinks * factor, seed=self.rng.getrandbits(32)
        )
        self.shrinking = False
