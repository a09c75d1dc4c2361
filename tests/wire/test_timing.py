import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof.wire.failure import failure_cause, failure_stage
from inferproof.wire.timing import reported, stage_times, stages_in
from tests.support.exchanges import chunk, completion, events, exchange, usage

TOKENS = [chunk({"content": "a"}), chunk({"content": "b"})]
GROQ = usage(queue_time=0.001, prompt_time=0.002, completion_time=0.003)
ENGINE = {"router": 1, "prefill": 2, "decode": 3}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("gateway;dur=1.5, decode;dur=3", {"gateway": 1.5, "decode": 3}),
        ('Gateway ; desc="a, b; dur=9" ; DUR="2"; dur=7, cdn;dur=4', {"gateway": 2}),
        ("decode+prefill;dur=3, prefill;dur=1", {"prefill+decode": 3}),
        ("queue;dur=1, router;dur=2", {"router": 2}),
        ("gateway;dur=-1, router;dur=nan, prefill;dur=1e99, decode;dur=, billing, ;,", {}),
    ],
)
def test_server_timing(header, expected):
    assert reported(exchange(completion(), headers={"server-timing": header})).ms == expected


def test_a_closing_comment_completes_the_header():
    stream = events(*TOKENS, b": server-timing: gateway;dur=2, decode;dur=9\n\n", "[DONE]")

    said = reported(exchange(stream, headers={"server-timing": "gateway;dur=1, router;dur=4"}))

    assert said.ms == {"gateway": 2, "router": 4, "decode": 9}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"metrics": {"queue_time_ms": 1, "time_to_first_token_ms": 2, "generation_time_ms": 3}}, ENGINE),
        ({"timings": {"prompt_ms": 2, "predicted_ms": 3}}, {"prefill": 2, "decode": 3}),
        ({"usage": GROQ}, ENGINE),
        ({"usage": None, "x_groq": {"usage": GROQ}}, ENGINE),
    ],
)
def test_hints_in_the_body(fields, expected):
    assert reported(exchange(completion(**fields))).ms == expected
    assert reported(exchange(events(*TOKENS, chunk(finish="stop", **fields), "[DONE]"))).ms == expected


def test_a_total_in_a_header_cannot_cover_a_stream():
    headers = {"openai-processing-ms": "12", "x-queue-time": "1"}

    assert reported(exchange(completion(), headers=headers)).total_ms == 12
    assert reported(exchange(events(*TOKENS), headers=headers)).total_ms is None


def test_stage_times_fall_back_on_the_clients_clock_when_the_server_claims_too_much():
    def times(header):
        return stage_times(exchange(events(*TOKENS, "[DONE]"), headers={"server-timing": header}))

    assert times("prefill;dur=8, decode;dur=9") == pytest.approx(
        {"prefill": 8, "decode": 9, "gateway+balancer+tokenizer+router+postprocess+billing": 23}
    )
    assert times("prefill;dur=800") == pytest.approx(
        {"gateway+balancer+tokenizer+router+prefill": 10, "decode": 10, "postprocess+billing": 20}
    )


PIECES = ["gateway", "prefill+decode", "decode", "total", "error", ";dur=", ";desc=", '"', "\\", ",", "1", "e9", "-"]
HEADERS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)
KEYS = ["metrics", "timings", "usage", "x_groq", "prompt_ms", "queue_time", "generation_time_ms", "error", "stage"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | HEADERS,
    lambda inner: st.dictionaries(st.sampled_from(KEYS), inner) | st.lists(inner, max_size=2),
    max_leaves=8,
)


@given(HEADERS, st.dictionaries(st.sampled_from(KEYS), JSON), st.booleans(), st.sampled_from([200, 302, 400, 503]))
def test_whatever_a_server_says_the_times_add_up_without_overlap(header, body, streamed, status):
    headers = {"server-timing": header, "x-inference-time": header}
    call = exchange(events(body) if streamed else body, status=status, headers=headers)

    times = stage_times(call)

    held = [stage for name in times for stage in stages_in(name)]
    assert len(held) == len(set(held)) == 8
    assert all(math.isfinite(ms) and ms >= 0 for ms in times.values())
    assert sum(times.values()) == pytest.approx(call.ended_s * 1000)
    assert (failure_cause(call) is None) == (failure_stage(call) is None)
