"""Forms that hosted services really send, and that are no breach."""

from functools import partial

import pytest

from inferproof.api.exchange import Request
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import Broken
from tests.support.exchanges import completion, events, exchange

FUNCTION = {"type": "function", "name": "f", "parameters": {"type": "object"}, "strict": True}
CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
THOUGHTS = [{"type": "summary_text", "text": "I will think this through. " * 20}]


def response(*output, **asked):
    counts = {"input_tokens": 9, "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 0}}
    body = {"object": "response", "status": "completed", "output": list(output), "usage": counts | {"total_tokens": 18}}
    return exchange(body, Request.post("/responses", {"model": "m", "input": "Hi"} | asked))


def said(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | fields


TYPED = {"text": {"format": {"type": "json_schema", "name": "a", "schema": {"type": "object"}, "strict": True}}}
HOSTED = {"tools": [{"type": "image_generation"}, FUNCTION], "tool_choice": "required"}
SUMMARY, VERBATIM = (response({"type": "reasoning", key: THOUGHTS}, said("4")) for key in ("summary", "content"))


@pytest.mark.parametrize(
    ("rule", "sound", "broken"),
    [
        ("tools.choice", response({"type": "image_generation_call"}, **HOSTED), response(said("4"), **HOSTED)),
        ("tools.output-kept", response({"type": "image_generation_call"}, **HOSTED), response(**HOSTED)),
        ("tools.output-kept", response(tools=[FUNCTION], tool_choice="none"), response(tools=[FUNCTION])),
        (
            "tools.none-unasked",
            response(CALL, input=[{"type": "additional_tools", "tools": [FUNCTION]}]),
            response(CALL),
        ),
        ("structured-output.schema", response(said("{}"), said("{}"), **TYPED), response(said("{}{}"), **TYPED)),
        (
            "structured-output.schema",
            response(said("Let me see.", phase="commentary"), said("{}"), **TYPED),
            response(said("Let me see."), said("{}"), **TYPED),
        ),
        ("usage.real-counts", SUMMARY, VERBATIM),
        ("usage.reasoning-counted", SUMMARY, VERBATIM),
    ],
)
def test_the_rule_spares_the_form_and_still_objects_without_it(rule, sound, broken):
    facts = {"thinks": False} if rule.startswith("structured-output") else {}
    judge = partial(all_rules()[rule].judge, **facts)
    assert not isinstance(judge(sound), Broken) and isinstance(judge(broken), Broken)


def test_the_input_of_a_tool_that_the_server_runs_is_no_call():
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "server_tool_use", "id": "s"}}
    delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{}"}}
    reply = exchange(events(start, delta), Request.post("/messages", {"messages": [], "stream": True})).reply
    assert reply.choices[0].tool_calls == []


def test_an_empty_delta_beside_a_whole_message_does_not_hide_it():
    body = completion("Hello")
    body["choices"][0]["delta"] = {"role": "assistant", "content": ""}
    assert exchange(body).reply.text == "Hello"
