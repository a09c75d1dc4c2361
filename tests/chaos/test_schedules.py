import tomllib

import pytest

from inferproof.chaos.outcome import bare_result
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.schedules import run_schedule
from inferproof.results.checks import CheckResult
from inferproof.vocabulary import Verdict

LINKS = ["client-gateway", "gateway-engine", "gateway-redis"]


def tried(number, seed, fails=lambda kinds: False):
    """The scenarios that were run, and the result."""
    scenarios = []

    def run(scenario):
        scenarios.append(scenario)
        result = bare_result(scenario, "reference", Verdict.PASS, "")
        if fails([fault.kind for fault in scenario.faults]):
            result.findings = [CheckResult.model_construct(id="streaming.cut-shows", verdict=Verdict.FAIL)]
        return result

    return scenarios, run_schedule(number, LINKS, seed, run)


def test_a_seed_gives_the_same_valid_schedules():
    drawn, again, other = ([tried(number, seed)[0] for number in range(5)] for seed in (7, 7, 8))
    assert drawn == again != other
    for [one] in drawn:
        assert Scenario.model_validate(tomllib.loads(one.as_toml())).faults == one.faults
        assert len(one.faults) >= 2
    assert any(fault.keep for [one] in drawn for fault in one.faults)


@pytest.mark.parametrize("needed", [{"down"}, {"reset", "latency"}], ids=["one", "two"])
def test_a_schedule_is_shrunk_to_the_faults_that_matter(needed):
    runs = (tried(number, 0, needed.issubset) for number in range(500))
    scenarios, result = next(run for run in runs if run[1].findings and len(run[0][0].faults) > len(needed))
    assert sorted(fault["kind"] for fault in tomllib.loads(result.scenario_toml)["fault"]) == sorted(needed)
    assert len(scenarios) <= 17
