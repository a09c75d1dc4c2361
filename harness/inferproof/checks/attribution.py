"""Gateway or engine? The checks run on the engine too, and each finding's own requests settle what they leave open."""

from collections.abc import Iterator

from inferproof.api.exchange import Request
from inferproof.api.routes import ROUTES
from inferproof.checks.check import Inconclusive
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.checks import CheckResult, Finding
from inferproof.results.tally import Case
from inferproof.results.upstream import Cured, Origin, UpstreamResult
from inferproof.rules.catalogue import Selection, all_rules
from inferproof.rules.errors.requests import is_server_error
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
    budget.max_tokens = job.budget.tokens_left if job.budget.tokens_stated else budget.max_tokens
    budget.max_requests = job.budget.requests_left if job.budget.requests_stated else budget.max_requests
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
        job.budget.add(budget.requests, budget.tokens)
    job.report.gaps += [gap.model_copy(update={"cause": f"On the engine: {gap.cause}"}) for gap in engine.report.gaps]


def _is_gateways_own(rule: AnyRule) -> bool:
    """Keys, quotas and filters are what the gateway's profile promises. An engine behind it needs none."""
    return rule.area in _GATEWAYS_OWN and not rule.universal and rule.id != "auth.no-cross-talk"


def _origin(job: Job, runner: CheckRunner, rule: AnyRule, breach: Finding, behind: CheckResult | None) -> Origin:
    requests = [_for_engine(one.request.restore(), job, runner.job) for one in breach.exchanges]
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
    return Origin.CAUSED if kept else Origin.UNKNOWN


def _for_engine(request: Request, job: Job, engine: Job) -> Request:
    """With the engine's name for the model, and without the fields that only the gateway's profile adds."""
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
    steady = breach.reproduced is None or breach.reproduced.broken == breach.reproduced.tries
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
        if kept and (one.reproduced is None or one.reproduced.broken == one.reproduced.tries):
            yield Cured(id=result.id, route=one.route, verdict=one.verdict, expected=one.expected, got=one.got)
