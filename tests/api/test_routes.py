"""Each route says the same thing, in the spelling of its own specification."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import (
    Forced,
    Format,
    Image,
    Prompt,
    Reasoning,
    Tool,
    ToolCall,
    assistant,
    system,
    tool_result,
    user,
)
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES, ROUTES

SCHEMA = {"type": "object", "properties": {}}
CALLS = ToolCall("a1", "look", '{"at":"sky"}'), ToolCall("a2", "look", "{}")
AGENT = Prompt(
    [
        system("Be brief."),
        user("What is this?", Image("AAAA")),
        assistant(Reasoning("Hm."), "Looking.", *CALLS),
        tool_result("a1", "blue"),
        tool_result("a2", "grey"),
    ],
    "m",
    cap=20,
    tools=[Tool("look", SCHEMA, "Looks.", strict=True)],
    tool_choice=Forced("look"),
    parallel_calls=False,
    format=Format(SCHEMA),
    temperature=0,
    user="u",
    stream=True,
    stream_usage=True,
)


def received(route, *bodies, stream=False):
    text = "".join(f"data: {json.dumps(body)}\n\n" for body in bodies) if stream else json.dumps(bodies[0])
    return Exchange(Request.post(route.path, {}), 0, 1, Ending.COMPLETE, 200, reads=((0.5, text.encode()),)).reply


@pytest.mark.parametrize("route", [CHAT, RESPONSES, MESSAGES], ids=repr)
def test_a_request_reads_back_as_its_prompt(route):
    read = Request.of(route, AGENT).prompt
    read.turns[2] = assistant(
        *(replace(part, id="") if isinstance(part, Reasoning) else part for part in read.turns[2].parts)
    )
    assert replace(read, stops=tuple(read.stops)) == AGENT


def test_messages_puts_the_results_of_one_turn_in_one_message():
    body = Request.of(MESSAGES, replace(AGENT, turns=[*AGENT.turns, user("Thanks.")])).json
    assert body["system"] == "Be brief."
    assert [block["type"] for block in body["messages"][-1]["content"]] == ["tool_result", "tool_result", "text"]
    assert body["tool_choice"] == {"type": "tool", "name": "look", "disable_parallel_tool_use": True}


@pytest.mark.parametrize(
    ("route", "options"),
    [(RESPONSES, {"stops": ["x"]}), (MESSAGES, {"cap": None}), (COMPLETIONS, {"tools": [Tool("a")]})],
)
def test_what_a_route_cannot_say_is_never_dropped(route, options):
    plain = Prompt([user("Hi")], "m", 16)
    with pytest.raises(ValueError, match="cannot express"):
        Request.of(route, replace(plain, **options))
    with pytest.raises(ValueError, match="cannot express"):
        Request.of(route, plain).changed(**options)


def test_a_change_leaves_the_rest_as_it_was_spelt():
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi", "name": "x"}], "stop": "!", "top_k": 1}
    request = Request.post(CHAT.path, body | {"max_completion_tokens": 3, "stream": True})
    assert request.changed(cap=9, stream=False).json == body | {"max_completion_tokens": 9}


def test_messages_counts_cached_tokens_as_part_of_the_prompt():
    counts = {"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 7, "output_tokens": 1}
    reply = received(
        MESSAGES,
        {"type": "message_start", "message": {"content": [], "usage": counts}},
        {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "tool_use", "id": "t", "name": "f", "input": {}},
        },
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"input_tokens": None, "output_tokens": 9},
        },
        {"type": "message_stop"},
        stream=True,
    )
    assert (reply.usage.prompt, reply.usage.cached, reply.usage.completion) == (50, 40, 9)
    assert (reply.choices[0].tool_calls, reply.finish_reason, reply.done) == (
        [ToolCall("t", "f", "{}")],
        "tool_calls",
        True,
    )


WORDS = """type role content text messages input output usage delta index item choices message tool_calls function tools
tool_choice system prompt source response content_block tool_use tool_result assistant tool function_call reasoning
response.completed message_delta content_block_delta content_block_start message_start"""
word = st.sampled_from(WORDS.split())
anything = st.recursive(
    st.none() | st.integers(0, 2) | word,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(word, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150)
@given(st.dictionaries(word, anything, max_size=4))
def test_any_json_can_be_read(body):
    for route in ROUTES.values():
        assert Request.post(route.path, body).prompt.n >= 1
        for stream in (False, True):
            assert isinstance(received(route, body, stream=stream).text, str)
