"""From a scenario's history to its cell in the matrix."""

from collections.abc import Collection

from inferproof.api.exchange import Ending
from inferproof.chaos.evidence import why_it_missed
from inferproof.chaos.figures import add_figures, official_client, upstream_view
from inferproof.chaos.history import History
from inferproof.chaos.invariants import all_invariants
from inferproof.chaos.judging import Judge
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.results.baseline import mark_known_fault
from inferproof.results.checks import CheckResult
from inferproof.results.faults import BackgroundLoad, FaultResult, Setup
from inferproof.vocabulary import Verdict

NOT_STEADY = "The target did not work before the fault"
_MOST_EXCHANGES = 65  # a retry storm can have thousands


def bare_result(scenario: Scenario, setup: Setup, verdict: Verdict, reason: str | None) -> FaultResult:
    last = scenario.faults[-1]
    return FaultResult(
        id=scenario.name,
        link=last.link,
        verdict=verdict,
        fault="+".join(fault.kind for fault in scenario.faults),
        when=last.when + (f", for {last.for_s:g} s" if last.for_s else ""),
        description=scenario.description,
        setup=setup,
        reason=reason,
    )


def result_of(rig: Rig, scenario: Scenario, history: History, dismissed: Collection[str] = ()) -> FaultResult:
    if not history.steps:
        failed = next(call.client for call in history.steady if not call.client.answered)
        reason = f"{NOT_STEADY}: {failed.summary()}"
        return bare_result(scenario, rig.setup, Verdict.INCONCLUSIVE, reason)
    judge = Judge(rig, scenario, history)
    judge.judge_all()
    missed = next(filter(None, (why_it_missed(step, rig, judge) for step in history.steps)), None)
    results = [judge.tally.result(rule) for rule in list(judge.tally.scores) if rule.id not in dismissed]
    findings = [_for_the_client(result) for result in results if result.finding] + _load_findings(rig, history)
    result = bare_result(scenario, rig.setup, *_verdict(findings, results, missed or _unsettled(rig, history)))
    result.struck, result.findings = missed is None, findings
    invariants = all_invariants()
    result.held = sorted(one.id for one in results if one.verdict is Verdict.PASS and one.id in invariants)
    mark_known_fault(result, rig.job.target.profile.known_failures)
    add_figures(result, history, judge)
    result.official_client = official_client(history.steps[-1], judge)
    if rig.upstream:
        result.upstream = upstream_view(history)
    if history.load and scenario.traffic.users:
        load = history.load
        result.load = BackgroundLoad(users=scenario.traffic.users, requests=load.requests, errors=load.errors)
    return result


def _verdict(findings: list[CheckResult], results: list[CheckResult], doubt: str | None) -> tuple[Verdict, str | None]:
    if crashed := next((result for result in results if result.verdict is Verdict.ERROR), None):
        return Verdict.ERROR, f"{crashed.id}: {crashed.reason}"
    if findings:
        return Verdict.FAIL if any(one.verdict is Verdict.FAIL for one in findings) else Verdict.WARN, None
    return (Verdict.INCONCLUSIVE, doubt) if doubt else (Verdict.PASS, None)


def _unsettled(rig: Rig, history: History) -> str | None:
    for step in history.steps:
        hung = [call.client for call in step.calls if call.client.ending is Ending.TIMEOUT]
        if hung and not step.cuts_off_the_client:
            if rig.hung_in is not None:
                return f"A call was still open after {hung[0].ended_s:.0f} s. Fix the hang in {rig.hung_in} first."
            return (
                f"A call was still open after {hung[0].ended_s:.0f} s, which a gateway with a longer timeout may "
                "intend. State its deadline with --timeout to settle it."
            )
    for polling in (history.recovery, *(step.failover for step in history.steps)):
        if polling and polling.served_from_s is None:
            return f"The gateway asked for a longer wait than was left: {polling.calls[-1].client.summary()}"
    return None


def _for_the_client(result: CheckResult) -> CheckResult:
    """The other exchanges are the gateway's, and their commands would be sent to the wrong place."""
    for breach in result.breaches:
        del breach.curl[1:], breach.exchanges[_MOST_EXCHANGES:]
    return result


def _load_findings(rig: Rig, history: History) -> list[CheckResult]:
    return [one for one in (history.load.findings if history.load else []) if one.id not in rig.broken_anyway]
