"""What the client is told when an engine fails, and what the engine is told when the client does."""

import itertools
import json
import threading
import time

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.gateway import GOOD, MESSAGES, RESET, chunk, ending, events_of, eventually

NEVER = threading.Event()
BROKEN = {
    "reset": [RESET],
    "clean close": [],
    "early [DONE]": [b"data: [DONE]\n\n"],
    "error event": [b'data: {"error": {"message": "out of memory", "code": 500}}\n\n'],
    "abort": [chunk(finish="abort")],
    "garbage": [b"data: {nonsense\n\n"],
    "wrong shape": [b'data: {"choices": [{"delta": {"content": 7}}]}\n\n'],
    "silence": [NEVER],
}
IMPATIENT = {"first_byte_timeout_s": 1, "idle_timeout_s": 0.2}


def dies_after_a_token(bench, fault):
    seen = threading.Event()
    return bench.engine([chunk("half"), seen, *BROKEN[fault]]), seen


@pytest.mark.parametrize("fault", BROKEN)
def test_after_the_first_token_a_failure_is_raised_and_not_failed_over(bench, fault):
    (broken, seen), spare = dies_after_a_token(bench, fault), bench.engine(GOOD)
    client = bench.gateway(broken, spare, upstream={"idle_timeout_s": 0.5})
    with pytest.raises(openai.APIError, match="engine"):
        for _ in client.sdk.chat.completions.create(model="toy", messages=MESSAGES, stream=True):
            seen.set()
    assert spare.bodies == []
    assert [(charge["outcome"], charge["cost"]) for charge in client.charges()] == [("failed", "0")]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("in_the_same_read", "then"), [(b"", NEVER), (b'data: {"choices": 7}\n\n', b"")])
def test_a_failure_after_the_finish_loses_nothing(bench, in_the_same_read, then, stream):
    engine, spare = bench.engine([chunk("river", "stop") + in_the_same_read, then]), bench.engine(GOOD)
    client = bench.gateway(engine, spare, upstream={"idle_timeout_s": 0.05})
    reply = client.chat(stream=stream)
    assert '"river"' in reply.text and '"finish_reason":"stop"' in reply.text and '{"error"' not in reply.text
    assert [(charge["outcome"], charge["completion_tokens"]) for charge in client.charges()] == [("completed", 1)]
    assert spare.bodies == []


@pytest.mark.parametrize(
    ("tokenizer", "cap", "billed"), [("simulated", 42, 42), ("simulated", 70, 40), (None, 70, 70), (None, 200, 48)]
)
def test_without_usage_the_cap_is_billed_only_if_the_text_could_fill_it(bench, tokenizer, cap, billed):
    client = bench.gateway(bench.engine([chunk(" river" * 40, "length")]), models={"toy": {"tokenizer": tokenizer}})
    assert client.chat(max_tokens=cap).json()["usage"]["completion_tokens"] == billed


def test_a_responses_stream_that_fails_is_raised_too(bench):
    broken, seen = dies_after_a_token(bench, "reset")
    with pytest.raises(openai.APIError, match="engine"):
        for _ in bench.gateway(broken).sdk.responses.create(model="toy", input="Hi", stream=True):
            seen.set()


@pytest.mark.parametrize("script", [[chunk(role="assistant"), RESET], [NEVER], (500, {}, {}), (503, {}, {})])
def test_before_the_first_token_another_replica_takes_over(bench, script):
    broken = bench.engine(script)
    client = bench.gateway(broken, bench.engine(GOOD), upstream=IMPATIENT)
    assert events_of(client.chat(stream=True))[1]["choices"][0]["delta"] == {"content": "good"}
    assert (len(broken.bodies), client.metric("inferproof_failovers_total"), len(client.charges())) == (1, 1, 1)


def test_an_unstreamed_call_starts_afresh_on_another_replica(bench):
    client = bench.gateway(bench.engine([chunk("half")]), bench.engine(GOOD))
    assert client.chat().json()["choices"][0]["message"]["content"] == "good"


@pytest.mark.parametrize(
    ("script", "status", "code", "wait"),
    [
        ((429, {"error": "slow down"}, {"Retry-After": "7"}), 429, "rate_limit_exceeded", "7"),
        ((400, {"message": "maximum context length is 8", "code": 400}, {}), 400, "context_length_exceeded", None),
        ((401, {"error": {"message": "bad key sk-engine"}}, {}), 502, "engine_failed", None),
        ([b'data: {"error": {"message": "no", "code": 429}}\n\n'], 429, "rate_limit_exceeded", "1"),
        ([RESET], 502, "engine_failed", "1"),
    ],
)
def test_an_engines_refusal_is_a_true_http_error(bench, script, status, code, wait):
    reply = bench.gateway(bench.engine(script)).chat(stream=True)
    assert (reply.status_code, reply.json()["error"]["code"], reply.headers.get("retry-after")) == (status, code, wait)
    assert reply.headers["server-timing"].endswith("error;desc=prefill")
    assert "sk-engine" not in reply.text


def test_choices_open_in_order_though_a_later_one_is_ready_first(bench):
    seen = threading.Event()
    client = bench.gateway(bench.engine(lambda body: GOOD if body["seed"] else [seen, *GOOD]))
    with client.sdk.chat.completions.stream(model="toy", messages=MESSAGES, n=2, seed=0) as stream:
        for _ in stream:
            seen.set()
        assert [each.message.content for each in stream.get_final_completion().choices] == ["good", "good"]


def test_events_split_at_every_byte_are_read_whole(bench):
    data = (chunk("日本") + b": note\n\n" + ending(completion=2)).replace(b"\n", b"\r\n")
    reply = bench.gateway(bench.engine([bytes([byte]) for byte in data])).chat().json()
    assert (reply["choices"][0]["message"]["content"], reply["usage"]["completion_tokens"]) == ("日本", 2)


def objects(**fields):
    odd = st.sampled_from([None, 0, "", "x", [], [None], {}, True])
    return st.fixed_dictionaries({}, optional={name: value | value | value | odd for name, value in fields.items()})


TEXT, NUMBER = st.sampled_from(["a", "CANARY", "-OUT"]), st.integers(0, 2)
CALL = objects(index=NUMBER, id=TEXT, function=objects(name=TEXT, arguments=TEXT))
DELTA = objects(content=TEXT, reasoning=TEXT, refusal=TEXT, tool_calls=st.lists(CALL, max_size=2))
LOGPROBS = objects(
    content=st.lists(objects(token=TEXT), max_size=1), tokens=st.lists(TEXT), token_logprobs=st.lists(NUMBER)
)
CHOICE = objects(delta=DELTA, logprobs=LOGPROBS, finish_reason=st.none())
EVENT = objects(
    choices=st.lists(CHOICE, min_size=1, max_size=2), usage=objects(prompt_tokens=NUMBER, completion_tokens=NUMBER)
)
ASKED = {
    "chat/completions": {"messages": MESSAGES, "logprobs": True},
    "completions": {"prompt": "Hi", "logprobs": 1},
    "responses": {"input": "Hi"},
}


def test_whatever_an_engine_sends_is_served_or_blamed_on_it(bench):
    engine = bench.engine([])
    client = bench.gateway(engine)

    @given(st.lists(EVENT, max_size=4), st.sampled_from(list(ASKED)), st.booleans())
    def answered(events, route, stream):
        engine.script = [*(f"data: {json.dumps(event)}\n\n".encode() for event in events), ending()]
        reply = client.post(route, json={"model": "toy", "stream": stream, **ASKED[route]})
        assert reply.status_code in (200, 502) and "internal_error" not in reply.text

    answered()


def test_a_client_that_leaves_stops_the_engine_frees_its_slot_and_pays_for_what_it_got(bench):
    engine = bench.engine([chunk(" river stone"), NEVER])
    client = bench.gateway(engine, limits={"concurrency": 1})
    reply = client.open_chat()
    assert client.chat().status_code == 429
    reply.close()
    eventually(lambda: engine.running == 0)
    [charge] = eventually(client.charges)
    assert (charge["outcome"], charge["completion_tokens"]) == ("abandoned", 2)
    assert float(charge["cost"]) > 0
    engine.script = GOOD
    assert client.chat().status_code == 200


def test_a_slow_reader_holds_the_engine_back(bench):
    engine = bench.engine(itertools.repeat(chunk("x" * 8000), 25_000))
    reply = bench.gateway(engine).open_chat()

    def stalled():
        before = engine.sent
        time.sleep(0.5)
        return engine.sent == before

    eventually(stalled)
    held_at = engine.sent
    assert engine.running == 1 and held_at < 50e6  # of 200 MB; the kernel's socket buffers take a few
    assert any(engine.sent > held_at for _ in reply.iter_raw())


def test_a_client_that_stops_reading_is_dropped(bench):
    engine = bench.engine(itertools.repeat(chunk("x" * 8000), 25_000))
    client = bench.gateway(engine, server={"client_timeout_s": 0.2, "keep_alive_s": 0.05})
    reply = client.open_chat(max_tokens=100)
    assert eventually(client.charges)[0]["outcome"] == "abandoned"
    reply.close()


def test_a_long_prefill_is_filled_with_comments(bench):
    prefilled = threading.Event()
    lines = bench.gateway(bench.engine([prefilled, *GOOD]), server={"keep_alive_s": 0.02}).open_chat().iter_lines()
    assert next(lines) == ": keep-alive"
    prefilled.set()
    assert [line for line in lines if line][-1] == "data: [DONE]"
