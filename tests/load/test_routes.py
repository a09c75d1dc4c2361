import json
import subprocess

import pytest

from inferproof.api.routes import ROUTES
from inferproof.job import Job
from inferproof.load.workload.choosing import choose_scenario
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.curl import curl
from inferproof_base.errors import ConfigError
from inferproof_planted import MESSAGES, Reply, dialect, start_planted
from tests.support.loading import run_generator
from tests.support.scripted_endpoint import scripted_endpoint

TOOL = {"type": "function", "function": {"name": "ring", "parameters": {"type": "object", "properties": {}}}}


def load_on(target, env, **scenario):
    return run_generator(target.base_url, profile=target.profile, env=env, users=2, **scenario)


def spy(seen):
    @dialect.request()
    def spy(call):
        """Notes each call."""
        seen.append((call.route, call.body))

    return spy


@dialect.request(on=MESSAGES)
def no_bearer(call):
    """The key is taken only as x-api-key, and with a version."""
    if "authorization" in call.headers or "anthropic-version" not in call.headers:
        return Reply.refusal(401, "x-api-key header is required")
    return None


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_measured_and_not_accused(route, pipeline):
    seen = []
    with start_planted(pipeline.profile, pipeline.env, dialects=[spy(seen)]) as proxy:
        load = load_on(proxy, pipeline.env, routes=[route], requests=4, calls={"output_tokens": 20, "turns": 2})
    assert {f"/{path}" for path, body in seen if body} == {ROUTES[route].path}
    assert [calls["route"] for calls in load.settings["calls"]] == [route]
    assert (load.errors, load.findings, load.estimated, load.ttft_ms.count) == (0, [], 0, 4)
    assert load.work.input_lengths.min == pytest.approx(128, abs=30)  # a canary's tokens vary


def test_a_target_that_speaks_only_messages_and_wants_its_own_header(pipeline):
    with start_planted(pipeline.profile, pipeline.env, dialects=["only-messages", no_bearer]) as proxy:
        load = load_on(proxy, pipeline.env, requests=3)
        with Job(Target(Profile(**proxy.profile), pipeline.env)) as job:
            line = curl(job.capabilities().baseline.request, job.target)
        shown = subprocess.run(["bash", "-c", line], env=pipeline.env, capture_output=True, text=True, check=True)
    assert (load.errors, load.ttft_ms.count) == (0, 3)
    assert shown.stdout.startswith("HTTP/1.1 200")


def test_a_files_messages_and_tools_are_translated(pipeline, tmp_path):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Ring."}]
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": chat, "tools": [TOOL]}))
    seen = []
    with start_planted(pipeline.profile, pipeline.env, dialects=[spy(seen)]) as proxy:
        load = load_on(proxy, pipeline.env, routes=["messages"], requests=1, prompts=str(tmp_path / "a.jsonl"))
        body = seen[-1][1]
        with pytest.raises(ConfigError, match="line 1 cannot be sent to /completions: it has tools"):
            load_on(proxy, pipeline.env, routes=["completions"], prompts=str(tmp_path / "a.jsonl"))
    assert (load.errors, body["system"], body["messages"], body["tools"][0]["name"]) == (
        0,
        "Be brief.",
        chat[1:],
        "ring",
    )


def test_the_flag_moves_every_kind_but_embeddings(tmp_path):
    (tmp_path / "a.toml").write_text('[[calls]]\nroute = "Chat"\n[[calls]]\nroute = "embeddings"')
    scenario = choose_scenario({"scenario": str(tmp_path / "a.toml"), "route": ["responses"]})
    assert [calls.route for calls in scenario.calls] == ["responses", "embeddings"]


def test_caps_are_raised_to_the_targets_floor():
    with scripted_endpoint(lambda _, body: body["max_tokens"] < 16 and {"status": 400}) as endpoint:
        load = run_generator(endpoint.url, users=1, requests=2)
    assert (load.errors, endpoint.bodies[-1]["max_tokens"]) == (0, 16)
    assert "raised to 16" in load.notes[0]
