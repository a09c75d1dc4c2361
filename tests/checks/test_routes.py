"""Which routes a check run calls, and what it says of the others."""

import pytest

from inferproof.api.routes import ROUTES
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.completeness import gaps
from inferproof.results.gate import exit_status
from inferproof.rules.catalogue import all_rules, select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_planted import dialect, start_planted
from tests.support.checking import accusations

_OF_MEANING = ["context-window", "usage", "tools"]


def _report_on(proxy, env, only):
    with Job(Target(Profile(**proxy.profile), env), seed=0) as job:
        CheckRunner(job, select_rules(only)).settle_all()
        return job.finished_report()


def _routes(selection, rule_id):
    return [route.name for route in selection[all_rules()[rule_id]]]


def test_a_route_named_in_only_selects_all_that_holds_on_it():
    chosen = select_rules(["responses", "stop.finish-at-cap"])
    assert _routes(chosen, "usage.present") == ["responses"]
    assert _routes(chosen, "stop.finish-at-cap") == list(ROUTES)
    assert not any(rule.area == "embeddings" for rule in chosen)


def test_a_skipped_route_is_left_out_of_every_area():
    assert _routes(select_rules([], ["messages"]), "usage.present") == ["chat", "responses", "completions"]


def test_options_that_leave_nothing_are_named():
    with pytest.raises(ConfigError, match="--only usage --skip usage"):
        select_rules(["usage"], ["usage"])


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_a_missing_route_costs_one_call_and_fails_nothing(route, pipeline):
    called = []

    @dialect.request()
    def counts(call):
        """Changes nothing."""
        called.append(call.route)

    with start_planted(pipeline.profile, pipeline.env, dialects=[f"no-{route}", counts]) as proxy:
        report = _report_on(proxy, pipeline.env, [route, "auth", "models"])
    assert [path for path in called if path.startswith(route)] == [route]
    assert f"does not offer /{route}" in report.routes[route]
    assert accusations({one.id: one for one in report.checks}) == []
    assert exit_status(report) == 0


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_a_target_with_only_this_route_is_tested_on_it(route, pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=[f"only-{route}"]) as proxy:
        report = _report_on(proxy, pipeline.env, _OF_MEANING)
    assert [name for name, account in report.routes.items() if account == "tested"] == [route]
    assert accusations({one.id: one for one in report.checks}) == []
    assert gaps(report) == []
    assert {one.area for one in report.checks if one.verdict == "pass"} == set(_OF_MEANING)
