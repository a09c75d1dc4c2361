"""Every rule is shown to fail."""

import pytest

from inferproof.checks.schedule import all_checks
from inferproof.rules.catalogue import all_rules
from inferproof.vocabulary import Area
from inferproof_planted import defect, start_planted
from tests.detection.catching import Planting, in_rotation, plantings, shortfalls, start_detection_pipeline
from tests.detection.subjects import DEFECTS
from tests.support.checking import run_checks


def test_every_rule_has_a_defect():
    assert set(all_rules()) == {rule for plant in DEFECTS.values() for rule in plant.rules}


def test_every_rule_has_a_check():
    assert set(all_rules()) == {rule.id for check in all_checks() for rule in check.settles}


def test_root_causes_are_rules():
    assert {other for rule in all_rules().values() for other in (*rule.explained_by, *rule.spoils)} <= set(all_rules())


def test_every_defect_has_a_route_that_its_rule_runs_on():
    assert [name for name, plant in DEFECTS.items() if not plantings(plant)] == []


@pytest.fixture(scope="session")
def detection_pipeline(engine, tmp_path_factory):
    with start_detection_pipeline(engine, tmp_path_factory.mktemp("detection")) as running:
        yield running


def _tests_of(area):
    cases = [in_rotation(one) for one in DEFECTS.values() if one.rules[0].startswith(f"{area}.") and plantings(one)]

    class Tests:
        @pytest.mark.parametrize("planting", cases, ids=str)
        def test_defect_trips_its_rule(self, planting, detection_pipeline):
            assert shortfalls(planting, detection_pipeline, quick=True) == []

    return Tests


# A class for each area, so that the areas run side by side.
globals().update({f"Test{area.name.title().replace('_', '')}": _tests_of(area) for area in Area})


@pytest.mark.parametrize("route", ["completions", "responses"])
def test_a_finding_names_its_route_alone_and_curl_reproduces_it(route, detection_pipeline):
    assert shortfalls(Planting(DEFECTS["null-written-as-none"], route), detection_pipeline) == []


def test_a_defect_that_does_nothing_is_not_caught(detection_pipeline):
    @defect.whole("usage.present")
    def idle(body, call):
        """Changes nothing."""

    assert shortfalls(Planting(idle, "chat"), detection_pipeline, quick=True) == ["usage.present: pass (None)"]


def test_one_root_cause_is_one_finding_unless_its_rule_is_left_out(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["streamed-usage-is-zero"]) as proxy:
        whole_area = run_checks(proxy.profile, pipeline.env, ["usage"])
        alone = run_checks(proxy.profile, pipeline.env, ["usage.reaches-cap"])
    assert [one.id for one in whole_area.values() if one.finding] == ["usage.real-counts"]
    assert alone["usage.reaches-cap"].finding


def test_a_count_without_the_cached_part_is_not_taken_for_a_dropped_message(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["only-new-prompt-tokens-counted"]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["usage", "context-window", "sampling", "tools"])
    assert [one.id for one in results.values() if one.finding] == ["usage.cached-counted"]
