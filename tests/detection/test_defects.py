"""Every rule is shown to fail."""

import pytest

from inferproof.checks.runner import all_checks
from inferproof.rules.catalogue import all_rules
from inferproof_planted import start_planted
from inferproof_reference.launch import start_pipeline
from tests.detection.subjects import DEFECTS, missed
from tests.support.checking import run_checks


def test_every_rule_has_a_defect():
    assert set(all_rules()) == {rule for plant in DEFECTS.values() for rule in plant.rules}


def test_every_rule_has_a_check():
    assert set(all_rules()) == {rule.id for check in all_checks() for rule in check.settles}


def test_root_causes_are_rules():
    assert {other for rule in all_rules().values() for other in (*rule.explained_by, *rule.spoils)} <= set(all_rules())


@pytest.fixture(scope="module")
def unhurried(engine, tmp_path_factory):
    """A quota that a busy machine can use up within its window. The usual one is shorter, to save time."""
    with start_pipeline(
        engine, tmp_path_factory.mktemp("unhurried"), {"keys": {"low-quota": {"window_s": 5}}}
    ) as running:
        yield running


def results_with(plant, pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
        return run_checks(proxy.profile, pipeline.env, plant.rules)


@pytest.mark.parametrize("plant", DEFECTS.values(), ids=lambda plant: f"{plant.rules[0]}:{plant.name}")
def test_defect_trips_its_rule(plant, pipeline, request):
    results = results_with(plant, pipeline)
    if any(one.area == "rate-limit" and one.verdict == "inconclusive" for one in results.values()):
        results = results_with(plant, request.getfixturevalue("unhurried"))
    assert missed(results) == []


def test_one_root_cause_is_one_finding_unless_its_rule_is_left_out(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["streamed-usage-is-zero"]) as proxy:
        whole_area = run_checks(proxy.profile, pipeline.env, ["usage"])
        alone = run_checks(proxy.profile, pipeline.env, ["usage.reaches-cap"])
    assert [one.id for one in whole_area.values() if one.finding] == ["usage.real-counts"]
    assert missed(alone) == []


def test_a_count_without_the_cached_part_is_not_taken_for_a_dropped_message(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["only-new-prompt-tokens-counted"]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["usage", "context-window", "sampling", "tools"])
    assert [one.id for one in results.values() if one.finding] == ["usage.cached-counted"]
