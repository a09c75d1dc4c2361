"""A hook that is written for chat acts on the other routes, and changes nothing else there."""

import httpx
import pytest

from inferproof_base.errors import ConfigError
from inferproof_planted import MESSAGES, TEXT, Reply, catalogue, defect, having, select, start_planted
from tests.support.checking import accusations, run_checks
from tests.support.gateway import events_of

SAID = "Repeat: one two three"
BODIES = {
    "chat/completions": {"messages": [{"role": "user", "content": SAID}], "max_tokens": 30},
    "completions": {"prompt": SAID, "max_tokens": 30},
    "responses": {"input": SAID, "max_output_tokens": 30},
    "messages": {"messages": [{"role": "user", "content": SAID}], "max_tokens": 30},
}


@defect.whole("a.b", on=TEXT)
def idle(body, call):
    """Changes nothing."""


@pytest.fixture
def ask(pipeline):
    def send(plant, path, **fields):
        key = pipeline.env[pipeline.profile["api_key_env"]]
        headers = {"x-api-key": key} if path == "messages" else {"authorization": f"Bearer {key}"}
        body = {"model": pipeline.profile["model"]} | BODIES[path] | fields
        with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
            return httpx.post(f"{proxy.base_url}/{path}", json=body, headers=headers, timeout=60)

    return send


def test_the_translation_alone_breaks_no_rule(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[idle]) as proxy:
        assert accusations(run_checks(proxy.profile, pipeline.env, ["responses"])) == []


def test_a_defect_stays_on_the_route_that_it_names(ask):
    counts = {
        path: ask("prompt-count-is-constant@responses", path, **{field: text}).json()["usage"][count]
        for text in [SAID * 9]
        for path, field, count in [("responses", "input", "input_tokens"), ("completions", "prompt", "prompt_tokens")]
    }
    assert counts["responses"] == 10 < counts["completions"]


def test_a_wrong_finish_and_a_wrong_count_get_through(ask):
    end = events_of(ask("cap-called-stop", "messages", stream=True, max_tokens=1))[-2]
    assert (end["delta"]["stop_reason"], end["usage"]["output_tokens"]) == ("end_turn", 1)
    usage = events_of(ask("total-omits-prompt", "responses", stream=True))[-1]["response"]["usage"]
    assert usage["total_tokens"] == usage["output_tokens"]


@pytest.mark.parametrize("routes", [TEXT, MESSAGES], ids=["translated", "own"])
def test_a_refusal_has_the_shape_of_messages(ask, routes):
    @defect.request("a.b", on=routes)
    def refusing(call):
        """Refuses, and tells what it read."""
        return Reply.refusal(429, f"{call.stops} {call.cap} {call.key == call.facts.api_key}")

    body = ask(refusing, "messages", stop_sequences=["x"]).json()
    assert body["type"] == "error"
    assert (body["error"]["type"], body["error"]["message"]) == ("rate_limit_error", "['x'] 30 True")


def test_what_chat_cannot_say_goes_to_the_route_itself(ask):
    assert ask("no-usage", "responses").json()["usage"] is None
    assert ask("no-usage", "responses", truncation="auto").json()["usage"]
    assert ask("no-usage", "responses", input=[{"type": "nonsense"}]).status_code == 400


def test_a_plant_knows_its_routes():
    assert having("stop", "messages") == ("chat/completions", "messages")
    assert catalogue("defect")["stop-ignored"].text_routes == ("chat", "completions", "messages")
    assert select("defect", ["no-usage@chat,no-usage@messages"])[0].text_routes == ("chat", "messages")
    with pytest.raises(ConfigError, match="chat, completions"):
        select("defect", ["no-done@messages"])
