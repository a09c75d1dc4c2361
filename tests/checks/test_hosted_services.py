"""Each habit of a hosted service, against the rules that once misread it. scripts/sweep tries whole runs."""

import pytest

from inferproof.api.routes import CHAT, RESPONSES
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.completeness import gaps
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import UnreachableError
from inferproof_planted import Reply, dialect, start_planted
from tests.detection.stand_ins import shipped_profile
from tests.support.checking import accusations, run_checks

PASSING = {
    "openai-reasoning": ["stop.finish-at-cap", "batch.own-results", "models.unknown", "embeddings.input-forms"],
    "azure": ["auth.status", "errors.shape", "usage.reaches-cap"],
    "groq": ["structured-output.json-object", "errors.route-shape"],
    "openrouter": ["errors.spelling", "usage.final-chunk", "streaming.finish"],
}


@pytest.mark.parametrize("name", PASSING)
def test_a_stand_in_passes_with_its_shipped_profile(name, pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=[name]) as proxy:
        results = run_checks(shipped_profile(name, proxy, pipeline), pipeline.env, PASSING[name])
    assert accusations(results) == []
    assert {one.id: one.verdict for one in results.values()} == dict.fromkeys(PASSING[name], "pass")


def test_a_filtered_choice_needs_no_message(pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=["filtered-choice-without-message"]) as proxy:
        results = run_checks(
            proxy.profile, pipeline.env, ["moderation.output-finish", "sampling.shape"], routes=["chat"]
        )
    assert [one.verdict for one in results.values()] == ["pass", "pass"]


@pytest.mark.parametrize("declared", [True, False])
def test_the_plans_limit_is_not_taken_for_the_window(pipeline, declared):
    with start_planted(pipeline.profile, pipeline.env, dialects=["plan-below-the-window"]) as proxy:
        profile = Profile(**proxy.profile | ({} if declared else {"context_window": None}))
        with Job(Target(profile, pipeline.env), seed=0) as job:
            rules = select_rules(["context-window.overflow-refused", "context-window.fits-served"], routes=["chat"])
            results = CheckRunner(job, rules).settle_all()
    assert [(one.verdict, "higher limit" in one.reason) for one in results] == [("inconclusive", True)] * 2
    causes = [gap.cause for gap in gaps(job.report)]
    assert ("context-window.overflow-refused could not be tested." in causes) == declared


@pytest.mark.parametrize(
    ("status", "message"),
    [(402, "Payment required."), (413, "Too many tokens per minute."), (400, "Try again with higher max_tokens.")],
)
def test_a_refusal_for_another_cause_is_no_missing_feature(pipeline, status, message):
    @dialect.request()
    def refuses(call):
        """Only calls with stops."""
        return Reply.refusal(status, message) if call.stops else None

    with start_planted(pipeline.profile, pipeline.env, dialects=[refuses]) as proxy:
        result = run_checks(proxy.profile, pipeline.env, ["stop.forms"], routes=["chat"])["stop.forms"]
    assert result.verdict == "inconclusive"
    assert message in result.reason


def test_credit_has_run_out_when_a_plain_call_is_refused_too(pipeline):
    @dialect.request()
    def runs_dry(call):
        """After the first call with stops."""
        call.state["dry"] = call.state.get("dry") or bool(call.stops)
        return Reply.refusal(402, "Payment required.") if call.state["dry"] else None

    with (
        start_planted(pipeline.profile, pipeline.env, dialects=[runs_dry]) as proxy,
        pytest.raises(UnreachableError, match="credit ran out"),
    ):
        run_checks(proxy.profile, pipeline.env, ["stop.forms"], routes=["chat"])


def test_each_route_keeps_its_own_spelling_of_the_effort(pipeline):
    @dialect.request()
    def one_spelling(call):
        """The refusal names the right spelling too."""
        wrong, right = ("reasoning_effort", "reasoning.effort")
        if call.route != "responses":
            wrong, right = "reasoning", "reasoning_effort"
        return Reply.refusal(400, f"Unknown parameter: '{wrong}'. Use '{right}'.") if wrong in call.body else None

    efforts = {"reasoning_effort": "low", "reasoning": {"effort": "low"}}
    with (
        start_planted(pipeline.profile | {"extra_body": efforts}, pipeline.env, dialects=[one_spelling]) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env), seed=0) as job,
    ):
        assert [list(job.capabilities(route).extra_body) for route in (CHAT, RESPONSES)] == [[one] for one in efforts]
