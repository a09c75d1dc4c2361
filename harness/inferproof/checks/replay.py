"""Sending a stored finding again."""

import contextlib
from dataclasses import dataclass

from inferproof.api.exchange import Request
from inferproof.checks.check import Inconclusive
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.checks import Finding
from inferproof.results.tally import Case
from inferproof.rules.rule import AnyRule, Broken, Judgement, Repeat
from inferproof.vocabulary import Verdict
from inferproof.wire.budget import BudgetSpent

_TRIES = 3


@dataclass(frozen=True)
class Replayed:
    fixed: bool | None  # None: cannot tell
    account: str


def replay(job: Job, rule: AnyRule, finding: Finding, stored_model: str) -> Replayed:
    """Where the same requests prove nothing either way, the rule's check is run again."""
    runner = CheckRunner(job, [rule])
    requests = [_for_model(one.request.restore(), stored_model, job.target.model) for one in finding.exchanges]
    if rule.repeat is not Repeat.NOTHING and all(request.key != "rate-limit" for request in requests):
        with contextlib.suppress(BudgetSpent, Inconclusive):
            judgements = [_resend(runner, rule, requests, finding) for _ in range(_TRIES)]
            broken = [one for one in judgements if isinstance(one, Broken)]
            if len(broken) >= (_TRIES if rule.repeat is Repeat.CONFIRMS else 1):
                return _still(f"It broke in {len(broken)} of {_TRIES} tries.", broken[0].expected, broken[0].got)
            came_and_went = finding.reproduced is None or finding.reproduced.broken < finding.reproduced.tries
            if all(judgements) and not broken and not came_and_went:
                return Replayed(True, f"The same requests kept the rule in {_TRIES} of {_TRIES} tries.")
    result = runner.settle(rule)
    if result.finding:
        return _still("Its check broke it again.", result.finding.expected, result.finding.got)
    if result.verdict is Verdict.PASS:
        return Replayed(True, "Its check passes now.")
    return Replayed(None, f"{result.verdict}: {result.reason}")


def _resend(runner: CheckRunner, rule: AnyRule, requests: list[Request], finding: Finding) -> Judgement:
    # Once each, as they were recorded: a retry would hide a finding that is about a fault.
    exchanges = tuple(runner.probe.send_once(request) for request in requests)
    return runner.probe.tally.evaluate(rule, Case(exchanges, finding.facts))


def _for_model(request: Request, stored: str, model: str) -> Request:
    return request.with_fields(model=model) if stored != model and request.json.get("model") == stored else request


def _still(how: str, expected: str, got: str) -> Replayed:
    return Replayed(False, f"{how}\nExpected: {expected}\nGot: {got}")
