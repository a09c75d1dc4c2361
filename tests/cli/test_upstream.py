import pytest

from inferproof.checks.attribution import attribute
from inferproof.checks.runner import CheckRunner
from inferproof.cli import main
from inferproof.job import Job
from inferproof.results.checks import Reproduction
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import defect, start_planted
from tests.support.commands import read_report, write_profile
from tests.support.scripted_endpoint import scripted_endpoint


@defect.around("sampling.shape", on="chat/completions")
async def meddles(call):
    """Drops `model` from a whole reply, and adds up its usage afresh."""
    reply = await call.forward()
    if isinstance(reply.body, dict) and (usage := reply.body.get("usage")):
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
        del reply.body["model"]
    return reply


@defect.around("usage.adds-up", on="chat/completions")
async def miscounts(call):
    """The total of a whole reply is one too high."""
    reply = await call.forward()
    if isinstance(reply.body, dict) and reply.body.get("usage"):
        reply.body["usage"]["total_tokens"] += 1
    return reply


def test_one_run_tells_what_the_gateway_caused_passed_on_and_cured(pipeline, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("INFERPROOF_API_KEY", key := pipeline.env["INFERPROOF_API_KEY"])
    monkeypatch.setenv("INFERPROOF_UPSTREAM_API_KEY", key)
    with (
        start_planted(pipeline.profile, pipeline.env, defects=["error-is-a-string", miscounts]) as engine,
        start_planted(engine.profile, pipeline.env, defects=[meddles]) as gateway,
    ):
        only = ["--only", "errors.shape,usage.adds-up,sampling.shape", "--route", "chat", "--seed", "1"]
        status = main(["check", gateway.base_url, "--upstream", engine.base_url, *only, "--out", str(tmp_path)])
    report = read_report(tmp_path)
    found = {one["id"]: ({b["origin"] for b in one["breaches"]}, one["stage"]) for one in report["checks"]}
    assert status == 1
    assert found["errors.shape"] == ({"passed-on"}, "engine")
    assert found["sampling.shape"] == ({"caused"}, "gateway")
    assert {one["id"] for one in report["upstream"]["cured"]} == {"usage.adds-up"}
    for page in (capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("report.md", "report.html"))):
        assert all(words in page for words in ("caused it", "passed it on", "cured it"))


def test_the_targets_key_never_goes_to_the_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("INFERPROOF_API_KEY", "sk-of-the-gateway")
    with scripted_endpoint(extra_total=1) as gateway, scripted_endpoint() as engine:
        profile = write_profile(tmp_path, {"base_url": engine.url, "api_key_env": "INFERPROOF_API_KEY"})
        arguments = ["check", gateway.url, "--only", "usage.adds-up", "--route", "chat", "--out", str(tmp_path)]
        for upstream in (engine.url, profile):
            assert main([*arguments, "--upstream", str(upstream), "--budget-requests", "200"]) == 1
    assert engine.heads and not any("authorization" in headers for _, headers in engine.heads)
    assert read_report(tmp_path)["checks"][0]["finding"]["origin"] == "caused"


def test_an_engine_that_refuses_is_named_before_the_run(tmp_path, capsys):
    with scripted_endpoint() as gateway, scripted_endpoint(status=401) as engine:
        assert main(["check", gateway.url, "--upstream", engine.url, "--out", str(tmp_path)]) == 3
    assert "INFERPROOF_UPSTREAM_API_KEY" in capsys.readouterr().err and not gateway.bodies


@pytest.mark.parametrize(
    ("rule", "key", "reproduced", "on_the_engine", "origin"),
    [
        ("usage.adds-up", "rate-limit", None, "fail", "passed-on"),
        ("usage.adds-up", "main", Reproduction(broken=1, tries=3), "pass", "unknown"),
        ("identity.one-model", "main", None, "pass", "unknown"),
    ],
    ids=["under the low-quota key", "seldom", "a bug of state"],
)
def test_the_gateway_is_not_blamed_for_what_the_engine_may_have_done(
    pipeline, rule, key, reproduced, on_the_engine, origin
):
    def job_on(profile):
        return Job(Target(Profile(**profile), pipeline.env), routes=["chat"])

    with (
        start_planted(pipeline.profile, pipeline.env, defects=[miscounts]) as faulty,
        job_on(faulty.profile) as gateway,
        job_on(faulty.profile if on_the_engine == "fail" else pipeline.profile) as engine,
    ):
        [result] = CheckRunner(gateway, select_rules(["usage.adds-up"], routes=["chat"])).settle_all()
        result.id, [breach] = rule, result.breaches
        breach.reproduced, breach.exchanges[0].request.key = reproduced, key
        spent, left = gateway.budget.tokens, gateway.budget.tokens_left
        attribute(gateway, engine, select_rules([rule], routes=["chat"]))
    assert breach.origin == origin
    assert gateway.budget.tokens > spent and gateway.budget.tokens_left == left
