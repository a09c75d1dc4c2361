"""Running a scenario until its result is sure: again where a breach is doubtful."""

import time

from inferproof.chaos.invariants import all_invariants
from inferproof.chaos.invariants.failures import deadline
from inferproof.chaos.outcome import bare_result, result_of
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.trial import run_trial
from inferproof.results.checks import Reproduction
from inferproof.results.faults import FaultResult
from inferproof.rules.rule import Repeat
from inferproof.vocabulary import Verdict
from inferproof_base.errors import SetupError


def run_scenario(rig: Rig, scenario: Scenario) -> FaultResult:
    if obstacle := rig.obstacle(scenario):
        return bare_result(scenario, rig.setup, Verdict.INCONCLUSIVE, obstacle)
    started_s = time.monotonic()
    try:
        result = _confirmed(rig, scenario)
    except SetupError as error:
        result = bare_result(scenario, rig.setup, Verdict.ERROR, str(error))
    if rig.hung_in is None and deadline.id in _broken(result):
        rig.hung_in = scenario.name
    result.duration_s = round(time.monotonic() - started_s, 2)
    return result


def _confirmed(rig: Rig, scenario: Scenario) -> FaultResult:
    """A busy machine or one stray error could explain some breaches. Those count only if a second run shows them."""
    doubtful = {rule.id for rule in all_invariants().values() if rule.repeat is Repeat.CONFIRMS}
    history = run_trial(rig, scenario)
    first = result_of(rig, scenario, history)
    if not rig.serving or not doubtful & _broken(first):
        return first
    again = run_trial(rig, scenario, official=False)
    if not again.steps:
        return first  # it has stopped working altogether
    twice = _broken(first) & _broken(result_of(rig, scenario, again))
    result = result_of(rig, scenario, history, dismissed=doubtful - twice)
    if not result.findings:
        result = result_of(rig, scenario, again, dismissed=doubtful)
        result.reason = (
            result.reason or f"Broken once in two runs, so not counted: {', '.join(sorted(_broken(first)))}."
        )
    for finding in result.findings:
        if finding.finding and finding.id in twice:
            finding.finding.reproduced = Reproduction(broken=2, tries=2)
    return result


def _broken(result: FaultResult) -> set[str]:
    return {finding.id for finding in result.findings}
