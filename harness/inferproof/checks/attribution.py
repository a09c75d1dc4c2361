"""Gateway or engine? The checks run on the engine too, and each finding's own requests settle what they leave open."""

from collections.abc import Iterator
from dataclasses import replace

from inferproof.api.exchange import Exchange, Request
from inferproof.api.routes import ROUTES
from inferproof.checks.check import Inconclusive
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.checks import CheckResult, Finding
from inferproof.results.tally import Case
from inferproof.results.upstream import Cured, Origin, UpstreamResult
from inferproof.rules.catalogue import Selection, all_rules
from inferproof.rules.cross_talk import no_cross_talk
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.identity.company import same_in_company
from inferproof.rules.identity.sameness import one_model
from inferproof.rules.rule import AnyRule, Broken, Repeat
from inferproof.vocabulary import Area, Stage, Verdict
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.resending import is_stateless

_GATEWAYS_OWN = (Area.AUTH, Area.RATE_LIMIT, Area.MODERATION)
_TRIES = 3


def attribute(job: Job, engine: Job, rules: Selection) -> None:
    """Give each finding in `job`'s report its origin, and list what the gateway cures."""
    results, budget = job.report.checks or [], engine.budget
    upstream = job.report.upstream = UpstreamResult(base_url=engine.target.base_url, model=engine.target.model)
    for breach in (breach for result in results for breach in result.breaches):
        breach.origin = Origin.UNKNOWN
    # A limit that the user stated holds for both together.
    ours = job.budget
    budget.max_tokens = max(ours.tokens_left - job.kept_tokens, 0) if ours.tokens_stated else budget.max_tokens
    budget.max_requests = ours.requests_left if ours.requests_stated else budget.max_requests
    engine.skipped = job.skipped
    try:
        theirs = {rule: routes for rule, routes in rules.items() if not _is_gateways_own(rule)}
        engine.thorough, engine.concurrency = job.thorough, job.concurrency
        runner = CheckRunner(engine, theirs)
        behind = {result.id: result for result in runner.settle_all()}
        for result in results:
            for breach in result.breaches:
                breach.origin = _origin(job, runner, all_rules()[result.id], breach, behind.get(result.id))
            _correct_stage(result)
        masked = {result.id: result for result in engine.finished_report().checks or []}
        upstream.cured = [one for result in results if result.id in masked for one in _cured(result, masked[result.id])]
    finally:
        ours.add(
            budget.requests, budget.tokens, extra_requests=not ours.requests_stated, extra_tokens=not ours.tokens_stated
        )
    job.report.gaps += [gap.model_copy(update={"cause": f"On the engine: {gap.cause}"}) for gap in engine.report.gaps]


def _is_gateways_own(rule: AnyRule) -> bool:
    """Keys, quotas and filters are what the gateway's profile promises. An engine behind it needs none."""
    return rule.area in _GATEWAYS_OWN and not rule.universal and rule is not no_cross_talk


def _origin(job: Job, runner: CheckRunner, rule: AnyRule, breach: Finding, behind: CheckResult | None) -> Origin:
    requests = [_for_engine(one.restore(), job, runner.job) for one in breach.exchanges]
    if behind is None or any(request.key != "main" for request in requests):
        return Origin.CAUSED
    # A gateway serves a route that its engine lacks by translating it.
    translated = breach.route in ROUTES and not runner.job.capabilities(ROUTES[breach.route]).offered
    route = runner.job.capabilities().route.name if translated else breach.route
    there = [one for one in behind.breaches if one.route == route]
    if any(one.kind == breach.kind for one in there):
        return Origin.PASSED_ON
    if not translated and (origin := _by_resending(runner, rule, requests, breach)):
        return origin
    if translated and ROUTES[route] not in rule.routes:
        return Origin.CAUSED
    kept = route in behind.routes and behind.routes[route].verdict is Verdict.PASS
    return Origin.CAUSED if kept and _shows_always(breach, rule.id) else Origin.UNKNOWN


def _shows_always(breach: Finding, rule_id: str) -> bool:
    """Else a side that kept the rule may have been lucky."""
    of_state = rule_id in (one_model.id, same_in_company.id, no_cross_talk.id)
    return not of_state and (breach.reproduced is None or breach.reproduced.broken == breach.reproduced.tries)


def _for_engine(exchange: Exchange, job: Job, engine: Job) -> Request:
    """With the engine's key and name for the model, and without the fields that only the gateway's profile adds."""
    request = replace(exchange.request, key="main") if exchange.accepted else exchange.request
    ours, theirs = job.target.profile.extra_body, engine.target.profile.extra_body
    if meant_for_gateway := [name for name, value in ours.items() if request.json.get(name, ...) == value]:
        request = request.without(*meant_for_gateway)
    if request.json.get("model") == job.target.model and (theirs or engine.target.model != job.target.model):
        request = request.with_fields(**theirs | request.json | {"model": engine.target.model})
    return request


def _by_resending(runner: CheckRunner, rule: AnyRule, requests: list[Request], breach: Finding) -> Origin | None:
    """None where the same requests prove nothing."""
    probe, faulted = runner.probe, is_server_error(breach.exchanges[0].restore()) if requests else False
    if not requests or not all(map(is_stateless, requests)) or (rule.repeat is Repeat.NOTHING and not faulted):
        return None
    try:
        if faulted:  # the sender sees to it that a flaw which draws a 5xx is not sent too often
            again = probe.send_once(requests[0])
            if probe.sender.why_void(again):
                return None
            if not is_server_error(again):
                return Origin.CAUSED if again.accepted or again.refused else None
            if rule.repeat is Repeat.NOTHING:
                return Origin.PASSED_ON
        cases = [Case(tuple(map(probe.send, requests)), breach.facts) for _ in range(_TRIES)]
    except (BudgetSpent, Inconclusive):
        return None
    judgements = [probe.tally.evaluate(rule, case) for case in cases]
    if sum(isinstance(one, Broken) for one in judgements) >= (_TRIES if rule.repeat is Repeat.CONFIRMS else 1):
        return Origin.PASSED_ON
    steady = _shows_always(breach, rule.id)
    # A rule that only ever objects says nothing of a sound reply.
    sound = all(judgements) or (rule.universal and all(case.exchanges[0].ok for case in cases))
    return Origin.CAUSED if steady and sound and not any(isinstance(one, Broken) for one in judgements) else None


def _correct_stage(result: CheckResult) -> None:
    """A rule names the stage that breaks it in a single server."""
    origins = {breach.origin for breach in result.breaches}
    if origins == {Origin.CAUSED}:
        result.stage = Stage.GATEWAY
    elif origins == {Origin.PASSED_ON} and result.stage in (Stage.GATEWAY, Stage.BALANCER):
        result.stage = "engine"


def _cured(result: CheckResult, behind: CheckResult) -> Iterator[Cured]:
    for one in behind.breaches:
        kept = one.route in result.routes and result.routes[one.route].verdict is Verdict.PASS
        if kept and _shows_always(one, result.id):
            yield Cured(id=result.id, route=one.route, verdict=one.verdict, expected=one.expected, got=one.got)
