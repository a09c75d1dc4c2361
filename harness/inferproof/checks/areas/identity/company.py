"""Timed sessions that Hypothesis draws. Each reply is compared with that of the same request alone."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from inferproof.api.exchange import Exchange
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.probe import Probe
from inferproof.checks.search import search
from inferproof.checks.sessions.drawing import OPENING, Planned, build, sessions, with_twins
from inferproof.checks.sessions.proving import PROOF, SUSPICION, NoMoreSessions, Prover, Suspect, Trial
from inferproof.results.checks import Reproduction
from inferproof.rules.cross_talk import no_cross_talk
from inferproof.rules.identity.company import Symptom, same_in_company
from inferproof.wire.budget import BudgetSpent

_SECONDS, _THOROUGH_SECONDS = 2.0, 60.0
_TOKENS, _THOROUGH_SHARE = 4500, 0.5
_CALLS, _THOROUGH_CALLS = 5, 8
_SUSPECTS, _HINT = 2, 2  # followed up in one session; the ratio that keeps a smaller one
_LARGE_WORDS = 1200  # hosted prompt caches begin at 1,024 tokens
_DOUBT = 1000  # a ratio that noise seldom reaches


@check([same_in_company], Phase.SPARE, alone=True)
def generated_sessions(probe: Probe) -> None:
    """Draw sessions of overlapping, cancelled and retried calls, and compare each reply with the same call's alone."""
    searcher = _SessionSearch(probe)
    try:
        searcher.run()
    except (NoMoreSessions, BudgetSpent) as end:
        probe.inconclusive(str(end), same_in_company)
        if (trial := searcher.prover.unfinished) and trial.ratio >= _DOUBT:
            seen = f"A call in company got {trial.suspect.symptom} in {trial.hits} of {trial.rounds} rounds."
            probe.tally.doubt(same_in_company, f"{seen} {end}")
    finally:
        searcher.report()
    raise Inconclusive("No call of a session was answered both there and alone.")


class _SessionSearch:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.prover, self.played = probe, Prover(probe, races=probe.thorough), 0
        self._probes = probe.each_route()
        self._refused: set[tuple[str, int]] = set()
        self._proven: Trial | None = None
        self._large_words = min(_LARGE_WORDS, (probe.tally.window or 1 << 20) // 4)
        seconds, tokens = _SECONDS, float(_TOKENS)
        if stated_s := probe.job.draw_for_s:
            drawn = any(name.startswith("draws_on_") for name in probe.job.report.traits)
            seconds, tokens = stated_s / 4 if drawn else stated_s, probe.spare_tokens
        elif probe.thorough:
            seconds, tokens = _THOROUGH_SECONDS, probe.spare_tokens * _THOROUGH_SHARE
        self._ends_s, self._last_token = time.monotonic() + seconds, probe.budget.tokens + tokens

    def _goes_on(self) -> bool:
        return time.monotonic() < self._ends_s and self.probe.budget.tokens < self._last_token

    def run(self) -> None:
        probe, thorough = self.probe, self.probe.thorough
        tenants = bool(probe.profile.other_tenant_key_env)
        drawn = sessions(len(self._probes), _THOROUGH_CALLS if thorough else _CALLS, large=thorough, tenants=tenants)
        self._attempt(OPENING)
        while self._goes_on() and not self._proven:
            # One to a seed: a longer search opens with small sessions, and then varies each a little.
            search(drawn, self._attempt, examples=1, shrinks=0, seed=probe.rng.getrandbits(32))

    def _attempt(self, plan: Sequence[Planned]) -> set[str]:
        """A suspect is shrunk before it is proven, since each of the proof's rounds sends all its calls."""
        self.played += len(plan) > 1
        if len(plan) < 2 or not (trial := self._suspicious(plan, SUSPICION)):
            return set()
        if trial.ratio >= PROOF:
            self._proven = trial
        for suspect in self._shrunk(with_twins(plan), trial.suspect):
            if (proof := self.prover.weigh(suspect)).ratio >= PROOF:
                self._proven = proof
                break
        return set()

    def _shrunk(self, plan: list[Planned], suspect: Suspect) -> list[Suspect]:
        """Every step, the last first: a smaller session may show a race too seldom to prove it.

        Hypothesis needs hundreds of tries to drop a call of so many fields, and each try costs real calls.
        """
        steps = [suspect]

        def try_instead(other: list[Planned]) -> None:
            nonlocal plan
            if other and other != plan and (trial := self._suspicious(other, _HINT)):
                plan = other
                steps.insert(0, trial.suspect)

        try_instead([replace(call, wait=None if call.wait is None else 0) for call in plan])
        for _ in range(2):
            for at in reversed(range(len(plan))):
                try_instead(plan[:at] + plan[at + 1 :])
            if len(plan) <= 2:
                break
        for at in range(len(plan)):
            try_instead([*plan[:at], Planned(wait=plan[at].wait), *plan[at + 1 :]])
        return steps

    def _suspicious(self, plan: Sequence[Planned], enough: float) -> Trial | None:
        trials = (self.prover.weigh(suspect, enough) for suspect in islice(self._suspects(plan), _SUSPECTS))
        return next((trial for trial in trials if trial.ratio >= enough), None)

    def _suspects(self, plan: Sequence[Planned]) -> Iterator[Suspect]:
        session = build(plan, self._probes, self._large_words, self._refused)
        exchanges = self.prover.play(session)
        for at, one in reversed(list(enumerate(exchanges))):  # or each would follow the same call as in the session
            if one.request.leave_after_events:
                continue
            alone = self.prover.alone(one)
            if not (alone.ok or one.ok):
                call = with_twins(plan)[at]
                self._refused.add((call.kind, call.route))
            if suspect := self.prover.suspect(session, at, one, alone):
                yield suspect
            else:
                self._on_route(one).judge(
                    same_in_company, *exchanges, alone, waits_ms=list(session.waits_ms), subject=at
                )

    def _on_route(self, exchange: Exchange) -> Probe:
        return next(probe for probe in self._probes if probe.route is exchange.request.route)

    def report(self) -> None:
        self.probe.job.report.traits["sessions"] = self.played
        if not (trial := self._proven):
            return
        one = trial.evidence[trial.suspect.subject]
        probe = self._on_route(one)
        probe.judge(same_in_company, *trial.evidence, **trial.suspect.facts)
        if trial.suspect.symptom is Symptom.LEAK:
            probe.judge(no_cross_talk, one)
        if breach := probe.tally.score(same_in_company).smallest:
            breach.reproduced = Reproduction(broken=trial.hits, tries=trial.rounds)
