"""The places where vLLM departs from OpenAI, seen through the gateway."""

import json

import anthropic
import pytest

from tests.support.gateway import KEY, MESSAGES, events_of, eventually

pytestmark = pytest.mark.vllm

FLAG = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": False}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": FLAG, "strict": True}}]


@pytest.fixture
def client(bench, vllm_engine):
    running = bench.gateway(vllm_engine)
    running.timeout = 600
    return running


@pytest.mark.parametrize(
    "fields",
    [
        {"top_p": 0},
        {"temperature": 0, "n": 2},
        {"tools": [], "tool_choice": "none", "seed": -1, "stop": []},
        {"logprobs": True, "top_logprobs": 0, "top_k": 0},
        {"messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": ""}]},
    ],
)
def test_what_openai_accepts_is_served(client, fields):
    reply = client.chat(max_tokens=1, **fields)
    assert reply.status_code == 200, reply.text
    assert reply.json()["usage"]["completion_tokens"] == fields.get("n", 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"logit_bias": {"99999999": 1}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {"$ref": "#/nowhere"}}}},
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]},
        {"min_tokens": 5},
    ],
)
def test_what_vllm_cannot_do_is_a_400_before_the_stream(client, fields):
    reply = client.chat(max_tokens=1, stream=True, **fields)
    assert reply.status_code == 400, reply.text


def test_a_stop_inside_a_token_cuts_both_modes_alike(client):
    asked = {"temperature": 0, "max_tokens": 5, "stream_options": {"include_usage": True}}
    text = client.chat(**asked).json()["choices"][0]["message"]["content"]
    stop = text[len(text) // 2 :][:3]
    whole, events = client.chat(**asked, stop=stop).json(), events_of(client.chat(**asked, stop=stop, stream=True))
    streamed = "".join(event["choices"][0]["delta"].get("content", "") for event in events[:-1])
    assert streamed == whole["choices"][0]["message"]["content"] == text[: text.index(stop)]
    assert events[-1]["usage"]["total_tokens"] == whole["usage"]["total_tokens"]


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "f"}}])
def test_a_forced_call_finishes_with_tool_calls(client, choice):
    asked = {"tools": TOOLS, "tool_choice": choice, "parallel_tool_calls": False, "temperature": 0, "max_tokens": 64}
    with client.sdk.chat.completions.stream(model=client.model, messages=MESSAGES, timeout=600, **asked) as stream:
        [reply] = stream.get_final_completion().choices
    assert reply.finish_reason == "tool_calls"
    assert [list(json.loads(call.function.arguments)) for call in reply.message.tool_calls] == [["ok"]]


def test_anthropics_client_streams_counts_and_finishes_a_tool_loop(client):
    sdk = anthropic.Anthropic(base_url=client.origin, api_key=KEY, max_retries=0, _strict_response_validation=True)
    asked = {"model": client.model, "messages": MESSAGES, "max_tokens": 5, "extra_body": {"temperature": 0}}
    with sdk:
        whole = sdk.messages.create(**asked)
        text = whole.content[0].text
        assert (whole.stop_reason, whole.usage.output_tokens) == ("max_tokens", 5)
        total = whole.usage.input_tokens + whole.usage.cache_read_input_tokens
        assert sdk.messages.count_tokens(model=client.model, messages=MESSAGES).input_tokens == total
        stop = text[len(text) // 2 :][:3]
        with sdk.messages.stream(**asked, stop_sequences=[stop]) as stream:
            cut = stream.get_final_message()
        assert (cut.content[0].text, cut.stop_sequence) == (text[: text.index(stop)], stop)

        asked["tools"] = [{"name": "f", "input_schema": FLAG, "strict": True}]
        with sdk.messages.stream(**asked | {"max_tokens": 64}, tool_choice={"type": "tool", "name": "f"}) as stream:
            called = stream.get_final_message()
        [use] = called.content
        assert (called.stop_reason, list(use.input)) == ("tool_use", ["ok"])
        result = {"type": "tool_result", "tool_use_id": use.id, "content": "done"}
        history = [*MESSAGES, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        assert sdk.messages.create(**asked | {"messages": history}).content[0].text


def test_a_repeated_prompt_is_cached_and_an_abandoned_stream_is_charged(client):
    messages = [{"role": "user", "content": "river " * 120}]  # more than a block of the cache
    client.open_chat(messages=messages, max_tokens=500, ignore_eos=True).close()
    [charge] = eventually(lambda: client.charges(outcome="abandoned"))
    assert 0 < charge["completion_tokens"] < 500
    assert client.chat(messages=messages, max_tokens=1).json()["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
