"""No false alarm. scripts/sweep tries each dialect and trait alone against every check, over several seeds."""

import pytest

from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.rules.catalogue import all_rules, select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.vocabulary import Area
from inferproof_planted import start_planted
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline
from tests.detection.catching import TENANT, start_detection_pipeline
from tests.detection.subjects import AWKWARD_MODEL, DIALECT_FAMILIES, share_with_a_verdict
from tests.support.checking import accusations, run_checks

WITH_DIALECTS = [area for area in Area if area != "messages" and area in DIALECT_FAMILIES]
GENERAL = [name for name in DIALECT_FAMILIES if name not in [*Area, "routes", "hosted"]]


def test_the_reference_pipeline_passes_everything(pipeline):
    results = run_checks(pipeline.profile, pipeline.env)
    assert accusations(results) == []
    assert [(one.id, one.reason) for one in results.values() if one.verdict != "pass" and not one.optional] == []


def test_the_reference_pipeline_keeps_the_caches_of_tenants_apart(engine, tmp_path):
    with start_detection_pipeline(engine, tmp_path) as pipeline:
        results = run_checks(pipeline.profile | TENANT, pipeline.env, ["auth.own-cache"])
    assert results["auth.own-cache"].verdict == "pass"


def test_the_most_awkward_model_is_not_accused_and_mostly_gets_verdicts(tmp_path):
    with start_simulated(tmp_path, **AWKWARD_MODEL) as engine, start_detection_pipeline(engine, tmp_path) as pipeline:
        results = run_checks(pipeline.profile, pipeline.env)
    assert accusations(results) == []
    assert share_with_a_verdict(results) >= 0.7


@pytest.mark.parametrize("declared", [True, False])
def test_a_tiny_window_is_not_taken_for_a_cap(tmp_path, declared):
    with (
        start_simulated(tmp_path, context_window=200) as engine,
        start_pipeline(engine, tmp_path) as pipeline,
        start_planted(pipeline.profile, pipeline.env, dialects=["cap-clamped"]) as proxy,
    ):
        profile = proxy.profile if declared else proxy.profile | {"context_window": None}
        # Not all of usage: this dialect measures a long prompt with a call of its own, which warms the cache.
        only = ["stop", "context-window", "usage.reaches-cap", "usage.cached-counted"]
        results = run_checks(profile, pipeline.env, only)
    assert accusations(results) == []
    assert results["context-window.fits-served"].verdict == "pass"


def _tests_of(area):
    class Tests:
        @pytest.mark.parametrize("plant", DIALECT_FAMILIES[area], ids=lambda plant: plant.name)
        def test_dialect(self, plant, pipeline):
            with start_planted(pipeline.profile, pipeline.env, dialects=[plant]) as proxy:
                assert accusations(run_checks(proxy.profile, pipeline.env, [area]), ("fail", "error")) == []

    return Tests


# A class for each area, so that the areas run side by side.
globals().update({f"Test{area.name.title().replace('_', '')}": _tests_of(area) for area in WITH_DIALECTS})


def test_dialects_of_messages_combined(pipeline):
    only = ["usage", *(name for name in all_rules() if name.startswith("messages."))]
    with start_planted(pipeline.profile, pipeline.env, dialects=DIALECT_FAMILIES["messages"]) as proxy:
        assert accusations(run_checks(proxy.profile, pipeline.env, only, routes=["messages"])) == []


@pytest.mark.parametrize("family", GENERAL)
def test_general_dialects_combined(family, pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=DIALECT_FAMILIES[family]) as proxy:
        assert accusations(run_checks(proxy.profile, pipeline.env), ("fail", "error")) == []


def test_old_turns_are_dropped_on_request_without_the_models_tokenizer(tmp_path):
    with start_simulated(tmp_path, foreign_tokenizer=True) as engine, start_pipeline(engine, tmp_path) as pipeline:
        assert (
            run_checks(pipeline.profile, pipeline.env, ["responses.overflow"])["responses.overflow"].verdict == "pass"
        )


@pytest.mark.parametrize("dialects", [["output-trimmed"], ["output-trimmed", "refuses-stop"]], ids="+".join)
def test_a_held_stream_is_not_left_to_fill_a_huge_window(tmp_path, dialects):
    with (
        start_simulated(tmp_path, context_window=1_000_000) as engine,
        start_pipeline(engine, tmp_path) as pipeline,
        start_planted(pipeline.profile | {"timeout_s": 20}, pipeline.env, dialects=dialects) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env), seed=0) as job,
    ):
        CheckRunner(job, select_rules(["context-window.cap-overshoot"], routes=["chat"])).settle_all()
        assert job.budget.tokens < 2000


def test_a_refused_top_p_is_not_taken_for_a_full_window(pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=["refuses-other-sampling"]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["context-window.fits-served"])
    assert results["context-window.fits-served"].verdict == "pass"
