"""Running scenarios on a rig, into the report's `faults` section."""

import time

from inferproof.chaos.invariants import all_invariants
from inferproof.chaos.invariants.failures import deadline
from inferproof.chaos.outcome import bare_result, result_of
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.schedules import shrink
from inferproof.chaos.trial import run_trial
from inferproof.errors import SetupError
from inferproof.results.checks import Reproduction
from inferproof.results.faults import FaultResult
from inferproof.rules.rule import Repeat
from inferproof.vocabulary import Verdict


def run_scenario(rig: Rig, scenario: Scenario) -> FaultResult:
    if obstacle := rig.obstacle(scenario):
        return bare_result(scenario, rig.setup, Verdict.INCONCLUSIVE, obstacle)
    started_s = time.monotonic()
    try:
        result = _confirmed(rig, scenario, result_of(rig, scenario, run_trial(rig, scenario)))
    except SetupError as error:
        result = bare_result(scenario, rig.setup, Verdict.ERROR, str(error))
    if rig.hung_in is None and any(finding.id == deadline.id for finding in result.findings):
        rig.hung_in = scenario.name
    result.duration_s = round(time.monotonic() - started_s, 2)
    return result


def _confirmed(rig: Rig, scenario: Scenario, first: FaultResult) -> FaultResult:
    """A busy machine or one stray error could explain some breaches. Those count only if a second run shows them."""
    doubtful = {rule.id for rule in all_invariants().values() if rule.repeat is Repeat.CONFIRMS}
    if not rig.serving or not any(finding.id in doubtful for finding in first.findings):
        return first
    second = result_of(rig, scenario, run_trial(rig, scenario, official=False))
    again = {finding.id for finding in second.findings}
    passing = [finding.id for finding in first.findings if finding.id in doubtful - again]
    certain = [one for one in second.findings if one.id not in doubtful | {found.id for found in first.findings}]
    first.findings = [finding for finding in first.findings if finding.id not in passing] + certain
    for finding in first.findings:
        if finding.finding and finding.id in again and finding not in certain:
            finding.finding.reproduced = Reproduction(broken=2, tries=2)
    if first.findings:
        first.verdict = Verdict.FAIL if any(one.verdict is Verdict.FAIL for one in first.findings) else Verdict.WARN
        return first
    if second.findings:  # other doubtful ones, each seen once
        second.findings, second.verdict, second.known_failure = [], Verdict.INCONCLUSIVE, None
    second.reason = second.reason or f"A first run broke {', '.join(passing)}, and a second did not."
    second.official_client = first.official_client
    return second


def run_schedule(rig: Rig, scenario: Scenario) -> FaultResult:
    result = run_scenario(rig, scenario)
    if result.verdict is not Verdict.FAIL:
        result.scenario_toml = scenario.as_toml()
        return result
    rig.job.progress.status(f"Chaos: shrinking {scenario.name}")
    return shrink(scenario, result, lambda simpler: run_scenario(rig, simpler))
