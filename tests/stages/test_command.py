import json

import pytest

from inferproof.cli import main
from inferproof.job import Job
from inferproof.stages.connection import time_connections
from inferproof.stages.ladder import find_ladder
from inferproof.stages.overflow import find_overflow
from inferproof.stages.plan import make_plan
from inferproof.stages.prompts import filler
from inferproof.stages.sender import ProbeSender
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.vocabulary import Stage
from inferproof_reference.launch import start_pipeline


def test_the_command_draws_and_stores_the_pipelines_waterfall(pipeline, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("INFERPROOF_API_KEY", pipeline.api_key)
    arguments = ["--model", pipeline.profile["model"], "--budget-requests", "150", "--out", str(tmp_path)]

    status = main(["stages", pipeline.base_url, *arguments])

    report, shown = json.loads((tmp_path / "report.json").read_text()), capsys.readouterr().out
    names = [entry["name"] for entry in report["stages"]]
    assert status == 0
    assert names[:3] == ["dns", "connect", "network"]
    assert sorted(stage for name in names[3:] for stage in name.split("+")) == sorted(Stage)
    assert all(entry["low_ms"] <= entry["ms"] <= entry["high_ms"] for entry in report["stages"])
    assert [row["name"] for row in report["latency"]["cross_check"]["reported"]] == list(Stage)
    assert "over the window" in [rung["probe"] for rung in report["latency"]["ladder"]]
    assert " ".join(report["latency"]["summary"].split()[:6]) in shown
    assert "█" in shown


def test_a_limit_too_short_for_any_figure_is_a_problem_not_a_guess(engine, tmp_path, capsys):
    assert main(["stages", engine.base_url, "--duration", "0.001", "--out", str(tmp_path)]) == 3
    assert "--duration" in capsys.readouterr().err


def test_tls_is_timed_over_https_and_nothing_is_through_a_proxy(engine, tmp_path):
    with start_pipeline(engine, tmp_path, {"tls": {"local_ca": str(tmp_path / "ca")}}) as secure:
        direct = time_connections(Target(Profile(**secure.profile), secure.env))
        proxied = time_connections(Target(Profile(**secure.profile, proxy=secure.base_url), secure.env))

    assert list(direct) == ["dns", "connect", "tls"]
    assert proxied == {}


def test_a_prompt_larger_than_the_token_quota_is_given_up_at_once(pipeline):
    low_quota = pipeline.profile | {"api_key_env": pipeline.profile["rate_limit"]["api_key_env"]}
    with Job(Target(Profile(**low_quota), pipeline.env)) as job:
        oversize = job.preflight.baseline.request.with_fields(messages=[{"role": "user", "content": filler(2000)}])
        calls = job.budget.requests

        assert ProbeSender(job, duration_s=120).send_with_retries(oversize).status == 429
        assert job.budget.requests == calls + 1


@pytest.mark.parametrize("route", ["completions", "responses", "messages"])
def test_the_stages_are_found_on_any_route(route, pipeline):
    sent = []
    with Job(Target(Profile(**pipeline.profile), pipeline.env), routes=[route]) as job:
        job.client.listeners.append(sent.append)
        sender = ProbeSender(job, 60)
        plan = make_plan(sender)
        ladder = find_ladder(sender, plan, find_overflow(sender, plan)[0])
    assert {exchange.request.route_name for exchange in sent if exchange.request.generates} == {route}
    assert (plan.streams, plan.counted) == (True, True)
    assert {"invalid body", "unknown model", "over the window"} <= {rung.probe for rung in ladder}
