"""Sending a stored finding again."""

from collections.abc import Sequence
from dataclasses import dataclass

from inferproof.api.exchange import Request
from inferproof.checks.check import Inconclusive
from inferproof.checks.runner import CheckRunner
from inferproof.checks.sessions.proving import PROOF, Prover, Suspect, Trial
from inferproof.job import Job
from inferproof.results.checks import Finding
from inferproof.results.tally import Case
from inferproof.rules.rule import AnyRule, Broken, Judgement, Repeat
from inferproof.target import Target
from inferproof.vocabulary import Verdict
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.resending import is_ordinary, is_stateless, points_outside

_TRIES = 3


@dataclass(frozen=True)
class Replayed:
    fixed: bool | None  # None: cannot tell
    account: str


def replay(job: Job, rule: AnyRule, breaches: Sequence[Finding], stored_model: str, *, own: bool) -> Replayed:
    """Where the same requests cannot be sent, or prove nothing either way, the rule's check is run again."""
    runner, fixed = CheckRunner(job, {rule: rule.routes}), 0
    for breach in (one for one in breaches if not one.retired_rule):  # that evidence was cut to fit another rule
        requests = [_for_model(one.request.restore(), stored_model, job.target.model) for one in breach.exchanges]
        if not _may_resend(requests, breach, job.target, own):
            job.progress.note("A stored request is not safe to send again, so the rule's check makes its own.")
        elif outcome := _by_resending(runner, rule, requests, breach):
            if not outcome.fixed:
                return outcome
            fixed += 1
    if fixed == len(breaches):
        return Replayed(True, f"The same requests kept the rule in {_TRIES} of {_TRIES} tries.")
    result = runner.settle(rule)
    if result.finding:
        return _still("Its check broke it again.", result.finding.expected, result.finding.got)
    on_its_routes = [result.routes[breach.route] for breach in breaches if breach.route in result.routes]
    for verdict, reason in [(result.verdict, result.reason), *((one.verdict, one.reason) for one in on_its_routes)]:
        if verdict is not Verdict.PASS:
            return Replayed(None, f"{verdict}: {reason}")
    return Replayed(True, "Its check passes now.")


def _may_resend(requests: list[Request], breach: Finding, target: Target, own: bool) -> bool:
    if not requests or any(b"****" in request.body for request in requests):  # withheld, or a secret was masked
        return False
    if own:
        return all(map(is_stateless, requests))
    extra, models = target.profile.extra_body, (None, target.model, target.profile.embedding_model or target.model)
    return not points_outside(breach.facts) and all(
        is_ordinary(request, extra) and request.json.get("model") in models for request in requests
    )


def _by_resending(runner: CheckRunner, rule: AnyRule, requests: list[Request], breach: Finding) -> Replayed | None:
    if suspect := Suspect.stored(requests, breach.facts):
        return _by_timing(runner, rule, suspect)
    if rule.repeat is Repeat.NOTHING or any(request.key == "rate-limit" for request in requests):
        return None
    try:
        judgements = [_resend(runner, rule, requests, breach) for _ in range(_TRIES)]
    except (BudgetSpent, Inconclusive):
        return None
    broken = [one for one in judgements if isinstance(one, Broken)]
    if len(broken) >= (_TRIES if rule.repeat is Repeat.CONFIRMS else 1):
        return _still(f"It broke in {len(broken)} of {_TRIES} tries.", broken[0].expected, broken[0].got)
    came_and_went = breach.reproduced is None or breach.reproduced.broken < breach.reproduced.tries
    return Replayed(True, "") if all(judgements) and not broken and not came_and_went else None


def _by_timing(runner: CheckRunner, rule: AnyRule, suspect: Suspect) -> Replayed | None:
    """A session is sent with its timing, in new words each time, and held to the same proof as in its check."""
    prover, trials = Prover(runner.probe, races=True), list[Trial]()
    try:
        for _ in range(_TRIES):
            trials.append(trial := prover.weigh(suspect))
            case = Case(trial.evidence, trial.suspect.facts)
            if trial.ratio >= PROOF and isinstance(broken := runner.probe.tally.evaluate(rule, case), Broken):
                how = f"With its timing, it broke in {trial.hits} of {trial.rounds} tries."
                return _still(how, broken.expected, broken.got)
    except (BudgetSpent, Inconclusive):
        return None
    return Replayed(True, "") if all(trial.served and not trial.hits for trial in trials) else None


def _resend(runner: CheckRunner, rule: AnyRule, requests: list[Request], finding: Finding) -> Judgement:
    # Once each, as they were recorded: a retry would hide a finding that is about a fault.
    exchanges = tuple(runner.probe.send_once(request) for request in requests)
    return runner.probe.tally.evaluate(rule, Case(exchanges, finding.facts))


def _for_model(request: Request, stored: str, model: str) -> Request:
    return request.with_fields(model=model) if stored != model and request.json.get("model") == stored else request


def _still(how: str, expected: str, got: str) -> Replayed:
    return Replayed(False, f"{how}\nExpected: {expected}\nGot: {got}")
