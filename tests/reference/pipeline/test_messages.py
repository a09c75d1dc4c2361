"""Anthropic's Messages, through the anthropic package unchanged."""

import json

import anthropic
import pydantic
import pytest

from tests.support.gateway import GOOD, KEY, MESSAGES, RESET, chunk, ending, events_of

WEATHER = {"name": "weather", "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}}}
ASKED = {"model": "simulated", "max_tokens": 200, "extra_body": {"temperature": 0}}


class Place(pydantic.BaseModel):
    city: str


def sdk_for(client, key):
    return anthropic.Anthropic(base_url=client.origin, api_key=key, max_retries=0, _strict_response_validation=True)


@pytest.fixture
def sdk(client, pipeline):
    with sdk_for(client, pipeline.api_key) as running:
        yield running


def both_ways(sdk, **asked):
    with sdk.messages.stream(**asked) as stream:
        return sdk.messages.create(**asked), stream.get_final_message()


def said(text):
    return [{"role": "user", "content": text}]


def message(client, headers=None, **fields):
    body = {"model": client.model, "max_tokens": 50, "messages": MESSAGES} | fields
    return client.post("messages", json=body, headers=headers)


def call(index, arguments, name=None):
    named = {"id": f"call_{name}"} if name else {}
    return chunk(tool_calls=[{"index": index, **named, "function": {"name": name, "arguments": arguments}}])


@pytest.mark.parametrize(
    ("prompt", "fields", "text", "reason", "stop"),
    [
        ("Repeat: one two three", {}, "one two three", "end_turn", None),
        ("Repeat: one two three", {"max_tokens": 2}, "one two", "max_tokens", None),
        ("Repeat: one two three", {"stop_sequences": ["x", "wo t"]}, "one t", "stop_sequence", "wo t"),
        ("Repeat: one two three", {"stop_sequences": [*"abcd", "two"]}, "one ", "stop_sequence", "two"),
        ('Repeat: "so CANARY-" followed by "OUT"', {}, "so ", "refusal", None),
    ],
)
def test_stop_reasons(sdk, prompt, fields, text, reason, stop):
    for reply in both_ways(sdk, **ASKED | fields, messages=said(prompt)):
        assert (reply.content[0].text, reply.stop_reason, reply.stop_sequence) == (text, reason, stop)


def test_a_full_window_is_told_from_the_cap(sdk):
    reply = sdk.messages.create(**ASKED, messages=said("river " * 4040 + "Count to 1000."))
    assert reply.stop_reason == "model_context_window_exceeded"
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        sdk.messages.create(**ASKED, messages=said("river " * 5000))
    assert sdk.messages.count_tokens(model="simulated", messages=said("river " * 5000)).input_tokens > 5000


def test_counts_agree_with_chat_the_cache_and_the_ledger(sdk, client):
    system = [{"type": "text", "text": "Count these. " * 20, "cache_control": {"type": "ephemeral"}}]
    chat = client.chat(
        messages=[{"role": "system", "content": system[0]["text"]}, *MESSAGES], temperature=0, max_tokens=200
    ).json()
    total = sdk.messages.count_tokens(model="simulated", system=system, messages=MESSAGES).input_tokens
    assert total == chat["usage"]["prompt_tokens"]
    events = events_of(message(client, system=system, stream=True, temperature=0))
    reply = sdk.messages.create(**ASKED, system=system, messages=MESSAGES)
    assert reply.content[0].text == chat["choices"][0]["message"]["content"]
    for usage in (reply.usage.model_dump(), events[0]["message"]["usage"], events[-2]["usage"]):
        assert usage["cache_read_input_tokens"] > 0
        assert usage["input_tokens"] + usage["cache_read_input_tokens"] == total
    [charge] = client.charges(request_id=reply._request_id)
    assert (charge["prompt_tokens"], charge["completion_tokens"]) == (total, reply.usage.output_tokens)


def test_a_tool_loop_a_format_and_the_models(sdk):
    asked = ASKED | {"tools": [WEATHER], "messages": said("The weather in both cities?")}
    whole, streamed = both_ways(sdk, **asked)
    assert [block.input for block in whole.content] == [block.input for block in streamed.content]
    assert (len(whole.content), whole.stop_reason, streamed.stop_reason) == (2, "tool_use", "tool_use")
    results = [{"type": "tool_result", "tool_use_id": block.id, "content": "rain"} for block in whole.content]
    history = [*asked["messages"], {"role": "assistant", "content": whole.content}, *said(results)]
    assert sdk.messages.create(**asked | {"messages": history}).stop_reason == "end_turn"
    one = sdk.messages.create(**asked, tool_choice={"type": "any", "disable_parallel_tool_use": True})
    assert [block.type for block in one.content] == ["tool_use"]
    assert isinstance(sdk.messages.parse(**ASKED, messages=MESSAGES, output_format=Place).parsed_output, Place)
    assert [model.max_input_tokens for model in sdk.models.list()] == [4096, 4096]


def test_blocks_come_one_at_a_time_and_thinking_goes_back(bench):
    steps = [call(0, '{"a"', "first"), call(1, "{}", "second"), call(0, ": 1}"), ending("tool_calls")]
    engine = bench.engine([chunk(reasoning_content="hm"), chunk("So"), *steps])
    client = bench.gateway(engine)
    events = events_of(message(client, stream=True))
    assert [event["type"] for event in events if "index" not in event] == [
        *("message_start", "message_delta", "message_stop")
    ]
    indexes = [event["index"] for event in events if "index" in event]
    assert indexes == sorted(indexes)
    with sdk_for(client, KEY) as sdk:
        for reply in both_ways(sdk, model="toy", max_tokens=50, messages=MESSAGES):
            thinking, text, first, second = reply.content
            assert (thinking.thinking, text.text, first.input, second.input) == ("hm", "So", {"a": 1}, {})
            assert thinking.signature
        result = {"type": "tool_result", "tool_use_id": first.id, "content": "no", "is_error": True}
        history = [*MESSAGES, {"role": "assistant", "content": reply.content}, *said([result])]
        quiet = sdk.messages.create(model="toy", max_tokens=9, messages=history, thinking={"type": "disabled"})
    assert quiet.content[0].type == "text"
    _, assistant, tool = engine.bodies[-1]["messages"]
    assert (assistant["reasoning_content"], tool["content"]) == ("hm", "Error: no")
    assert json.loads(assistant["tool_calls"][0]["function"]["arguments"]) == {"a": 1}


def test_arguments_that_are_no_object_are_not_passed_off_as_a_call(bench):
    client = bench.gateway(bench.engine([call(0, '{"a"', "first"), ending("tool_calls")]))
    assert message(client).json()["stop_reason"] == "schema_enforcement_failed"


def test_an_engine_at_a_url_is_not_trusted_to_name_the_stop(bench):
    engine = bench.engine([chunk("one two three"), ending()])
    client = bench.gateway(engine, replicas={"engine-1": {"kind": "url"}})
    assert message(client, stop_sequences=["two"]).json()["stop_sequence"] == "two"
    assert "stop" not in engine.bodies[0]


def test_errors_have_anthropics_shape(bench):
    client = bench.gateway(bench.engine(GOOD), limits={"requests": 1}, server={"max_body_bytes": 2000})
    orphan = said([{"type": "tool_result", "tool_use_id": "gone"}])
    replies = [
        (message(client, max_tokens=None), 400, "invalid_request_error", "max_tokens"),
        (message(client, messages=orphan), 400, "invalid_request_error", "messages[0].content[0]"),
        (message(client, messages=said("CANARY-IN-41")), 400, "invalid_request_error", "content filter"),
        (message(client, {"Authorization": "Bearer no"}), 401, "authentication_error", "key"),
        (message(client, model="other"), 404, "not_found_error", "other"),
        (client.post("messages/other"), 404, "not_found_error", "URL"),
        (message(client, system="x" * 2000), 413, "request_too_large", "limit"),
        ([message(client), message(client)][1], 429, "rate_limit_error", "Rate limit"),
    ]
    for reply, status, kind, words in replies:
        body = reply.json()
        assert (reply.status_code, body["type"], body["error"]["type"]) == (status, "error", kind)
        assert words in body["error"]["message"]
        assert body["request_id"] == reply.headers["request-id"]
    assert (reply.headers["anthropic-ratelimit-requests-remaining"], "retry-after" in reply.headers) == ("0", True)


def test_a_failure_inside_a_stream_is_raised(bench):
    client = bench.gateway(bench.engine([chunk("so far"), RESET]))
    with sdk_for(client, KEY) as sdk, pytest.raises(anthropic.APIStatusError, match="api_error"):
        list(sdk.messages.create(model="toy", max_tokens=9, messages=MESSAGES, stream=True))


def test_the_key_goes_in_either_header_on_every_route(client, pipeline):
    headers = {"Authorization": "", "x-api-key": pipeline.api_key}
    assert client.get("models", headers=headers).status_code == message(client, headers).status_code == 200
    assert client.get("models", headers=headers | {"x-api-key": "no"}).status_code == 401
