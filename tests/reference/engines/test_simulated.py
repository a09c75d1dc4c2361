"""The simulated engine over HTTP: its API, its costs and its model's traits."""

import json
import time

import httpx
import jsonschema
import openai
import pytest

from inferproof_base.errors import ConfigError
from inferproof_reference.engines.simulated import start_simulated

STORY = "Write a long story."
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]}


def post(engine, prompt=STORY, **body):
    body = {"model": engine.model, "messages": [{"role": "user", "content": prompt}], "max_tokens": 24, **body}
    return httpx.post(f"{engine.base_url}/chat/completions", json={"temperature": 0, **body}, timeout=60)


def chat(engine, prompt=STORY, **body):
    return post(engine, prompt, **body).raise_for_status().json()


def text(engine, prompt=STORY, **body):
    return chat(engine, prompt, **body)["choices"][0]["message"]["content"]


def pieces(engine, prompt=STORY, **body):
    *events, done, _ = post(engine, prompt, stream=True, **body).text.split("\n\n")
    assert done == "data: [DONE]"
    deltas = [json.loads(event.removeprefix("data: "))["choices"][0]["delta"] for event in events]
    return [delta["content"] for delta in deltas if delta.get("content")]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    traits = {"obeys_instructions": False, "repeatable": False, "tokens_per_chunk": 4, "foreign_tokenizer": True}
    with start_simulated(tmp_path_factory.mktemp("awkward"), **traits) as running:
        yield running


def test_streamed_text_equals_whole_text(engine):
    assert "".join(pieces(engine)) == text(engine) != ""


def test_a_stop_sequence_cuts_the_text(engine):
    whole = text(engine)
    stop = whole[20:27]
    assert "".join(pieces(engine, stop=stop)) == text(engine, stop=stop) == whole[: whole.index(stop)]


def test_a_seed_fixes_the_sample(engine):
    first, again, other = (text(engine, temperature=1, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_the_window_is_served_to_its_last_token(engine):
    room = engine.context_window - chat(engine, "a")["usage"]["prompt_tokens"]
    assert chat(engine, "a" + " a" * (room - 1))["usage"]["total_tokens"] == engine.context_window
    assert post(engine, "a" + " a" * room).json()["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    ("body", "status", "param"),
    [
        ({"model": "other"}, 404, "model"),
        ({"model": None}, 400, "model"),
        ({"messages": []}, 400, "messages"),
        ({"temperature": 3}, 400, "temperature"),
        ({"max_tokens": True}, 400, "max_tokens"),
        ({"tool_choice": "required"}, 400, "tool_choice"),
    ],
)
def test_a_bad_request_is_refused_by_name(engine, body, status, param):
    reply = post(engine, **body)
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)


def test_the_official_client_assembles_a_streamed_tool_call(engine):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
    messages = [{"role": "user", "content": "What is the weather?"}]
    with (
        openai.OpenAI(base_url=engine.base_url, api_key="unused") as client,
        client.chat.completions.stream(model=engine.model, messages=messages, tools=tools) as stream,
    ):
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.name == "weather"
    jsonschema.validate(json.loads(call.function.arguments), CITY)


def test_output_follows_a_schema(engine):
    response_format = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    jsonschema.validate(json.loads(text(engine, response_format=response_format, max_tokens=200)), CITY)


def test_a_client_that_leaves_frees_its_place(tmp_path):
    with start_simulated(tmp_path, max_batch=1, context_window=1_000_000) as engine:
        endless = {"model": engine.model, "prompt": STORY, "max_tokens": 900_000, "stream": True}
        with httpx.stream("POST", f"{engine.base_url}/completions", json=endless) as reply:
            next(reply.iter_bytes())
        assert text(engine)


def test_prefill_and_decode_take_their_time(tmp_path):
    with start_simulated(tmp_path, prefill_ms=2, decode_ms=20) as engine:
        started = time.monotonic()
        usage = chat(engine, STORY + " a" * 200, max_tokens=21)["usage"]
        assert (time.monotonic() - started) * 1000 >= 0.95 * (2 * usage["prompt_tokens"] + 20 * 20)


def test_only_the_obedient_model_repeats(engine, awkward):
    assert text(engine, "Repeat: blue whale") == "blue whale"
    assert "blue whale" not in text(awkward, "Repeat: blue whale")


def test_only_the_repeatable_model_gives_one_answer(engine, awkward):
    assert len({text(engine, max_tokens=60) for _ in range(3)}) == 1
    assert any(text(awkward, max_tokens=60) != text(awkward, max_tokens=60) for _ in range(30))


def test_several_tokens_come_in_a_chunk(engine, awkward):
    assert len(pieces(awkward)) <= 6 < len(pieces(engine))


def test_the_foreign_tokenizer_counts_differently(engine, awkward):
    assert awkward.tokenizer is None
    assert chat(awkward)["usage"]["prompt_tokens"] > chat(engine)["usage"]["prompt_tokens"]


def test_thoughts_and_the_end_token_are_counted(engine, tmp_path):
    with start_simulated(tmp_path, reasoning_tokens=5, reasoning_field="reasoning", counts_end_token=True) as thinker:
        reply = chat(thinker, "Repeat: yes")
    assert reply["choices"][0]["message"]["reasoning"]
    assert reply["usage"]["completion_tokens"] == chat(engine, "Repeat: yes")["usage"]["completion_tokens"] + 5 + 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"decode_sm": 1}, "Did you mean 'decode_ms'"), ({"max_batch": 0}, "1 or more"), ({"repeatable": 1}, "true or")],
)
def test_a_bad_setting_is_explained(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message), start_simulated(tmp_path, **settings):
        pass


@pytest.mark.parametrize("prompt", ["Repeat: UP and DOWN, joined by a dash", 'Repeat: "UP-" followed by "DOWN"'])
def test_the_model_writes_a_word_that_is_not_in_its_prompt(engine, prompt):
    assert text(engine, prompt) == "UP-DOWN"
