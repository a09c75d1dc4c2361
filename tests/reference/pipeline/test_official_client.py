"""The openai package, unchanged, against the pipeline on the simulated engine."""

import json

import openai
import pydantic
import pytest
from openai.types.responses import ResponseStreamEvent

from tests.support.gateway import MESSAGES, events_of

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}


class Place(pydantic.BaseModel):
    city: str
    population: int


@pytest.fixture
def sdk(pipeline):
    with openai.OpenAI(base_url=pipeline.base_url, api_key=pipeline.api_key, max_retries=0) as running:
        running._strict_response_validation = True
        yield running


def test_chat_is_the_same_streamed_and_whole(sdk):
    asked = {"model": "simulated", "messages": MESSAGES, "seed": 3, "n": 2, "max_tokens": 12, "logprobs": True}
    whole = sdk.chat.completions.create(**asked)
    with sdk.chat.completions.stream(**asked | {"stream_options": {"include_usage": True}}) as stream:
        for _ in stream:
            pass
        streamed = stream.current_completion_snapshot
    assert [each.message.content for each in streamed.choices] == [each.message.content for each in whole.choices]
    assert whole.choices[0].message.content != whole.choices[1].message.content
    assert streamed.usage.total_tokens == whole.usage.total_tokens
    assert sum(len(each.logprobs.content) for each in whole.choices) == whole.usage.completion_tokens
    assert whole._request_id.startswith("req_")


def test_a_tool_call_and_its_result(sdk):
    asked = {"model": "simulated", "tools": [{"type": "function", "function": WEATHER}]}
    with sdk.chat.completions.stream(**asked, messages=MESSAGES, tool_choice="required") as stream:
        choice = stream.get_final_completion().choices[0]
    assert choice.finish_reason == "tool_calls"
    results = [{"role": "tool", "tool_call_id": call.id, "content": "rain"} for call in choice.message.tool_calls]
    assert isinstance(json.loads(choice.message.tool_calls[0].function.arguments), dict)
    reply = sdk.chat.completions.create(**asked, messages=[*MESSAGES, choice.message, *results], tool_choice="none")
    assert reply.choices[0].message.content


def test_structured_output_on_both_routes(sdk):
    chat = sdk.chat.completions.parse(model="simulated", messages=MESSAGES, response_format=Place)
    assert isinstance(chat.choices[0].message.parsed, Place)
    assert isinstance(sdk.responses.parse(model="simulated", input="A place", text_format=Place).output_parsed, Place)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_legacy_completions(sdk):
    reply = sdk.completions.create(
        model="simulated", prompt=["one", "two"], n=2, echo=True, extra_body={"ignore_eos": True}
    )
    assert [choice.text[:3] for choice in reply.choices] == ["one", "one", "two", "two"]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (2, 4 * 16)


def test_embeddings_are_the_same_in_both_encodings(sdk):
    asked = {"model": "simulated-embedding", "input": ["river", "stone"], "dimensions": 8}
    packed = sdk.with_options(_extra_kwargs={"_strict_response_validation": False}).embeddings.create(**asked)
    plain = sdk.embeddings.create(**asked, encoding_format="float")
    assert [item.embedding for item in packed.data] == [item.embedding for item in plain.data]
    assert len(plain.data[1].embedding) == 8


def test_models_and_moderations(sdk):
    assert [model.id for model in sdk.models.list()] == ["simulated", "simulated-embedding"]
    assert sdk.models.retrieve("simulated").id == "simulated"
    assert [each.flagged for each in sdk.moderations.create(input=["fine", "a canary-in-41"]).results] == [False, True]


def test_responses_are_the_same_streamed_and_whole(sdk):
    asked = {
        "model": "simulated",
        "input": "Repeat: the river and the stone",
        "instructions": "Be kind.",
        "temperature": 0,
    }
    whole = sdk.responses.create(**asked)
    with sdk.responses.stream(**asked) as stream:
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        assert text == stream.get_final_response().output_text == whole.output_text
    capped = sdk.responses.create(**asked, max_output_tokens=2)
    assert (capped.status, capped.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_responses_call_tools_and_take_their_own_output_back(sdk, client):
    asked = {"model": "simulated", "tools": [{"type": "function", **WEATHER}]}
    events = events_of(
        client.post("responses", json=asked | {"input": "Hi", "tool_choice": "required", "stream": True})
    )
    final = [pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event) for event in events][-1].response
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "rain"} for call in final.output]
    assert results
    assert sdk.responses.create(**asked, input=[*MESSAGES, *final.output, *results], tool_choice="none").output_text


def test_responses_truncate_only_when_asked(sdk):
    turns = [{"role": "user", "content": "river " * 1500} for _ in range(4)]
    with pytest.raises(openai.BadRequestError, match="maximum context length"):
        sdk.responses.create(model="simulated", input=turns)
    reply = sdk.responses.create(model="simulated", input=turns, truncation="auto", max_output_tokens=16)
    assert 3000 < reply.usage.input_tokens < 3100


@pytest.mark.parametrize(
    ("change", "raised", "code", "param"),
    [
        ({"model": "other"}, openai.NotFoundError, "model_not_found", "model"),
        ({"model": "simulated-embedding"}, openai.BadRequestError, "model_not_supported", "model"),
        ({"temperature": 3}, openai.BadRequestError, "invalid_value", "temperature"),
        ({"messages": [{"role": "user"}]}, openai.BadRequestError, "missing_required_parameter", "messages[0].content"),
        ({"messages": [{"role": "user", "content": 1}]}, openai.BadRequestError, "invalid_type", "messages[0].content"),
        ({"functions": [WEATHER]}, openai.BadRequestError, "unsupported_parameter", "functions"),
        ({"extra_headers": {"Authorization": "Bearer no"}}, openai.AuthenticationError, "invalid_api_key", None),
    ],
)
def test_errors_arrive_as_the_right_exception(sdk, change, raised, code, param):
    with pytest.raises(raised) as caught:
        sdk.chat.completions.create(**{"model": "simulated", "messages": MESSAGES, "stream": True} | change)
    assert (caught.value.code, caught.value.param) == (code, param)
