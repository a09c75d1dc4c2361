"""Sending a session, and deciding whether what differs in it is more than noise.

A batch can flip a near tie every time, so repeating a session proves nothing. Each round has new words instead, and
a likelihood ratio weighs the rounds. Where noise shows a symptom in no more than `chance` of them, the ratio ever
reaches `PROOF` with a probability of at most 1 / PROOF (Ville's inequality).
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from inferproof.api.exchange import Ending, Exchange
from inferproof.checks.fingerprint import take_fingerprint
from inferproof.checks.obstacles import Inconclusive, Unsupported
from inferproof.checks.probe import Probe
from inferproof.checks.sessions.drawing import Session
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.identity.company import WORDS, Symptom, differences, shows

PROOF, SUSPICION = 1e6, 10
_DISMISSED = 1 / 20
_RECURS = 0.85  # the share of rounds in which a real bug is taken to show
_BY_CHANCE = 1 / 3  # of three like calls, a given one is the odd one out no more often than this
_TOO_NOISY = 0.6
_MOST_ROUNDS, _MOST_FAULTS, _FAULTS_IN_HANG = 60, 80, 16
_KEPT_TOKENS, _KEPT_REQUESTS = 3000, 100  # for reducing other findings
_LONGEST_WAIT_MS, _MOST_CALLS = 10_000, 8


class NoMoreSessions(Inconclusive):
    """No more sessions may be sent."""


@dataclass(frozen=True)
class Suspect:
    session: Session
    subject: int  # the call whose reply differed
    symptom: Symptom

    @property
    def facts(self) -> dict[str, Any]:
        return {"waits_ms": list(self.session.waits_ms), "subject": self.subject, "symptom": self.symptom.value}

    @classmethod
    def stored(cls, requests: list[Any], facts: Mapping[str, Any]) -> "Suspect | None":
        """From a finding, which anyone may have written."""
        waits, subject = facts.get("waits_ms"), facts.get("subject")
        if not (isinstance(waits, list) and len(waits) <= min(len(requests), _MOST_CALLS) and type(subject) is int):
            return None
        timed = all(wait is None or (type(wait) is int and 0 <= wait <= _LONGEST_WAIT_MS) for wait in waits)
        texts = all(request.generates and request.body.isascii() for request in requests)
        if not (timed and texts and 0 <= subject < len(waits) and facts.get("symptom") in list(Symptom)):
            return None
        return cls(Session(tuple(requests[: len(waits)]), tuple(waits)), subject, Symptom(facts["symptom"]))


@dataclass
class Trial:
    suspect: Suspect
    ratio: float = 1
    hits: int = 0
    rounds: int = 0
    served: int = 0  # rounds in which the call was answered
    evidence: tuple[Exchange, ...] = ()  # the last round that showed it


class Prover:
    def __init__(self, probe: Probe, *, races: bool) -> None:
        self.probe, self._races, self._faults = probe, races, 0
        self.unfinished: Trial | None = None

    def play(self, session: Session) -> list[Exchange]:
        probe = self.probe
        cost = 3 * sum(len(one.body) // 3 + (one.cap or 0) * one.choice_count for one in session.requests)
        if probe.spare_tokens - cost < _KEPT_TOKENS or probe.budget.requests_left < _KEPT_REQUESTS:
            raise NoMoreSessions("The budget left no room for sessions. Raise --budget-tokens and --budget-requests.")
        if self._faults >= _MOST_FAULTS:
            raise NoMoreSessions("Too many calls of the sessions failed or were turned away.")
        exchanges = probe.sender.timed(session.requests, session.waits_ms)
        for one in exchanges:
            self._faults += _FAULTS_IN_HANG if one.ending is Ending.TIMEOUT or one.status == 429 else 0
        if trouble := [one for one in exchanges if is_server_error(one) or one.ending is Ending.TIMEOUT]:
            self._faults += 1
            if not probe.sender.still_serves(trouble[0]):
                got = trouble[0].summary()
                raise NoMoreSessions(f"After a session in which a call got {got}, plain calls failed too.")
        return exchanges

    def alone(self, exchange: Exchange) -> Exchange:
        return self.probe.sender.unjudged(replace(exchange.request, leave_after_events=None))

    def chance(self, symptom: Symptom, calls: int = 1) -> float:
        """How often noise alone may show it in one of so many calls; 1 if the endpoint is too noisy to tell."""
        if symptom is Symptom.LEAK:
            return _RECURS / PROOF / 2  # a canary cannot be made up
        if symptom not in WORDS:
            return _BY_CHANCE
        if not self.probe.capabilities.repeatable:
            return 1
        try:
            noise = self.probe.shared_by_routes(take_fingerprint).noise
        except (Inconclusive, Unsupported):
            return 1
        # Sessions have other prompts and batches than the fingerprint, so its noise counts twice.
        chance = _BY_CHANCE + 2 * noise.chance_of_parting(WORDS[symptom] * calls)
        return chance if chance <= _TOO_NOISY else 1

    def suspect(self, session: Session, subject: int, one: Exchange, alone: Exchange) -> Suspect | None:
        symptom = next((symptom for symptom in differences(one, alone) if self.chance(symptom) < 1), None)
        return Suspect(session, subject, symptom) if symptom else None

    def weigh(self, suspect: Suspect, enough: float = PROOF) -> Trial:
        """Rounds in new words, until the ratio is `enough` or speaks for noise."""
        trial = self._weigh(suspect, enough, [suspect.subject])
        finished = [at for at, one in enumerate(suspect.session.requests) if not one.leave_after_events]
        if trial.ratio < enough and self._races and len(finished) > 1:
            # A race may strike another call each time.
            anyone = self._weigh(suspect, enough, finished)
            return anyone if anyone.hits > trial.hits or anyone.ratio >= enough else trial
        return trial

    def _weigh(self, suspect: Suspect, enough: float, watched: list[int]) -> Trial:
        trial = self.unfinished = Trial(suspect)
        symptom = suspect.symptom
        chance = self.chance(symptom, len(watched))
        while _DISMISSED < trial.ratio < enough and trial.rounds < _MOST_ROUNDS and chance < 1:
            exchanges = self.play(suspect.session.renewed())
            trial.rounds += 1
            trial.served += exchanges[suspect.subject].answered
            if odd := self._odd_one(exchanges, watched, symptom):
                trial.ratio *= _RECURS / chance
                trial.hits += 1
                trial.suspect, trial.evidence = replace(suspect, subject=odd[0]), (*exchanges, odd[1])
            else:
                trial.ratio *= (1 - _RECURS) / (1 - chance)
        self.unfinished = None
        return trial

    def _odd_one(self, exchanges: list[Exchange], watched: list[int], symptom: Symptom) -> tuple[int, Exchange] | None:
        """The first call that differs from itself alone, if further tries alone bear that out."""
        for at in reversed(watched):
            controls = [self.alone(one := exchanges[at])]
            if shows(symptom, one, controls):
                # Their number varies, or a fault on every third call could keep step with the rounds.
                more = random.choice((1, 1, 2, 3)) + 2 * (len(watched) > 1)
                controls += [self.alone(one) for _ in range(more)]
                return (at, controls[0]) if shows(symptom, one, controls) else None
        return None
