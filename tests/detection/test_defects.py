"""Every rule is shown to fail."""

import pytest

from inferproof.checks.runner import all_checks
from inferproof.rules.catalogue import all_rules
from inferproof_reference.planted import start_planted
from tests.detection.subjects import DEFECTS, missed
from tests.support.checking import run_checks


def test_every_rule_has_a_defect():
    assert set(all_rules()) == {rule for plant in DEFECTS.values() for rule in plant.rules}


def test_every_rule_has_a_check():
    assert set(all_rules()) == {rule.id for check in all_checks() for rule in check.settles}


def test_root_causes_are_rules():
    assert {cause for rule in all_rules().values() for cause in rule.explained_by} <= set(all_rules())


@pytest.mark.parametrize("plant", DEFECTS.values(), ids=lambda plant: f"{plant.rules[0]}:{plant.name}")
def test_defect_trips_its_rule(plant, pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
        assert missed(run_checks(proxy.profile, pipeline.env, plant.rules)) == []


def test_one_root_cause_is_one_finding_unless_its_rule_is_left_out(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["streamed-usage-is-zero"]) as proxy:
        whole_area = run_checks(proxy.profile, pipeline.env, ["usage"])
        alone = run_checks(proxy.profile, pipeline.env, ["usage.reaches-cap"])
    assert [one.id for one in whole_area.values() if one.finding] == ["usage.real-counts"]
    assert missed(alone) == []
