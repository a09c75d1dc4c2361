"""Every rule is shown to fail."""

import pytest

from inferproof.checks.runner import all_checks
from inferproof.rules.catalogue import all_rules
from inferproof_reference.planted import catalogue, start_planted
from tests.support.checking import run_checks

# The other defects show only under a fault, and are tested with chaos.
DEFECTS = {name: plant for name, plant in catalogue("defect").items() if not plant.rules[0].startswith("chaos.")}


def test_every_rule_has_a_defect():
    assert set(all_rules()) == {rule for plant in DEFECTS.values() for rule in plant.rules}


def test_every_rule_has_a_check():
    assert set(all_rules()) == {rule.id for check in all_checks() for rule in check.settles}


def test_root_causes_are_rules():
    assert {cause for rule in all_rules().values() for cause in rule.explained_by} <= set(all_rules())


@pytest.mark.parametrize("plant", DEFECTS.values(), ids=lambda plant: f"{plant.rules[0]}:{plant.name}")
def test_defect_trips_its_rule(plant, pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, plant.rules)
    for result in results.values():
        assert result.verdict == ("fail" if result.level == "MUST" else "warn"), (result.reason, result.finding)
