"""Drawn requests find what no fixed list holds, and are shrunk."""

import json

import pytest
from hypothesis import given, settings

from inferproof.api.exchange import Request
from inferproof.api.routes import ROUTES
from inferproof.checks.runner import CheckRunner
from inferproof.checks.strategies.places import lengthened, places
from inferproof.job import Job
from inferproof.rules.catalogue import select_rules
from inferproof.strategies import prompts
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_planted import defect, having, start_planted
from tests.support.checking import run_checks


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_expresses_every_draw_and_each_place_shows_in_its_body(route):
    @settings(max_examples=15)
    @given(prompts(route, without=()))
    def holds(prompt):
        every = range(len(places(prompt)))
        assert Request.of(ROUTES[route], lengthened(prompt, every, "zebra")).body.count(b"zebra") == len(every)

    holds()


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"takes images, .* not 'tool'"):
        prompts(without=["tool"])


def test_a_bug_that_needs_two_things_at_once_is_found_and_shrunk(pipeline):
    @defect.request("sampling.whole-prompt", on=having("tools"))
    def system_replaced_by_tools(call):
        """Where tools are offered, the system message does not reach the model."""
        if call.body.get("tools"):
            call.body["messages"] = [one for one in call.body["messages"] if one["role"] != "system"]

    with start_planted(pipeline.profile, pipeline.env, defects=[system_replaced_by_tools.on("messages")]) as proxy:
        only, budget = ["sampling.whole-prompt"], Budget(60_000)
        results = run_checks(proxy.profile, pipeline.env, only, routes=["messages"], budget=budget, draw_for_s=60)
    [breach] = results["sampling.whole-prompt"].breaches
    assert breach.id == "messages: a system message"
    least = json.loads(breach.exchanges[0].request.restore().body)
    assert (len(least["tools"]), len(least["messages"])) == (1, 1)


def test_a_duration_that_the_budget_cuts_short_is_a_gap(pipeline):
    with Job(Target(Profile(**pipeline.profile), pipeline.env), budget=Budget(16_000)) as job:
        job.draw_for_s = 600
        [result] = CheckRunner(job, select_rules(["sampling.same-answer"], routes=["responses"])).settle_all()
    assert result.verdict == "pass"
    assert [gap.cause for gap in job.report.gaps] == ["The budget ran out before --duration had passed."]
