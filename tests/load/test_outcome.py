"""Hand-built streams, whose reads are 10 ms apart."""

import pytest

from inferproof.load.outcome import outcome_of
from inferproof.rules.cross_talk import new_canary, no_cross_talk
from inferproof.rules.rule import HELD, Broken
from tests.support.exchanges import chat_request, chunk, completion, events, exchange, usage

ROLE = chunk({"role": "assistant", "content": ""})
WORD = chunk({"content": " tick"})


def ending(tokens=None, finish="stop", **details):
    return [chunk({}, finish), *([chunk(choices=[], usage=usage(9, tokens, **details))] if tokens else []), "[DONE]"]


def outcome(*items, cap=100, states_finish=True):
    request = chat_request(stream=True, max_tokens=cap)
    return outcome_of(exchange(events(*items), request), 0, 0.0, states_finish=states_finish)


@pytest.mark.parametrize(
    "delta",
    [
        {"content": "Hi"},
        {"reasoning_content": "Hm"},
        {"reasoning": "Hm"},
        {"tool_calls": [{"index": 0, "function": {"name": "f"}}]},
    ],
    ids=str,
)
def test_the_first_token_is_not_the_headers_the_role_or_a_keep_alive(delta):
    assert outcome(ROLE, b": ping\n\n", chunk({"content": ""}), chunk(delta), *ending(1)).ttft_s == pytest.approx(0.04)


def test_inter_token_time_leaves_out_the_wait_for_the_first_and_the_closing_events():
    result = outcome(*[ROLE] * 20, *[WORD] * 5, *ending(5))
    assert (result.itl_s, result.stall_s) == pytest.approx((0.01, 0.01))
    assert result.steady_itl_s is None


def test_chunks_are_not_tokens_and_the_first_chunks_tokens_took_no_time():
    result = outcome(ROLE, *[chunk({"content": " a b c d"})] * 5, *ending(20))
    assert (result.output_tokens, result.chunks) == (20, 5)
    assert (result.itl_s, result.steady_itl_s) == pytest.approx((0.04 / 19, 0.0025))


def test_hidden_reasoning_is_output_but_was_not_streamed():
    result = outcome(*[WORD] * 5, *ending(105, completion_tokens_details={"reasoning_tokens": 100}))
    assert (result.output_tokens, result.itl_s) == (105, pytest.approx(0.01))


def test_hidden_reasoning_that_the_usage_does_not_name_was_not_streamed_either():
    assert outcome(*[WORD] * 16, *ending(64)).itl_s == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("last", "cause", "empty"),
    [
        (ending(64), "empty", False),
        (ending(1), None, True),
        (ending(64, "length"), None, True),
        (ending(64, "length", completion_tokens_details={"reasoning_tokens": 64}), None, False),
    ],
)
def test_a_reply_without_text(last, cause, empty):
    result = outcome(ROLE, *last)
    assert (result.cause, result.empty) == (cause, empty)


@pytest.mark.parametrize("pieces", [[WORD] * 20, [chunk({"content": " tick" * 20})]], ids=["in one read", "one chunk"])
def test_a_buffered_stream_shows_no_pace(pieces):
    result = outcome(*[b": ping\n\n"] * 60, b"".join(events(*pieces)), *ending(20))
    assert (result.buffered, result.itl_s, result.stall_s) == (True, None, None)


def test_the_first_block_of_a_stream_that_comes_in_blocks_took_no_time():
    result = outcome(*[b"".join(events(*[WORD] * 10))] * 2, *ending(20))
    assert result.steady_itl_s == pytest.approx(0.001)


def test_the_stall_is_the_longest_gap():
    assert outcome(WORD, WORD, *[b": ping\n\n"] * 4, WORD, *ending(3)).stall_s == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("text", "finish", "cap", "tokens"),
    [
        (" tick", "stop", 100, 10),
        (" tick", "length", 11, 11),  # one token gave no text of its own
        (" tick", "length", 64, 10),  # the server has a lower limit
        (" a b c", "stop", 100, 30),
        (" unbelievable cat", "length", 40, 40),
    ],
)
def test_tokens_without_usage_are_estimated(text, finish, cap, tokens):
    result = outcome(*[chunk({"content": text})] * 10, *ending(finish=finish), cap=cap)
    assert (result.output_tokens, result.estimated, result.ok) == (tokens, True, True)


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ([{"error": {"message": "The engine died."}}, "[DONE]"], "upstream"),
        ([{"error": {"message": "Slow down.", "code": 429}}], "rate-limit"),
        ([], "cut-short"),
        (["[DONE]"], "cut-short"),
        (ending(finish="abort"), "cut-short"),
    ],
)
def test_a_200_stream_can_fail(last, cause):
    result = outcome(ROLE, WORD, WORD, *last)
    assert (result.cause, result.stage, result.output_tokens) == (cause, "decode", 2)


def test_a_server_that_never_gives_a_finish_reason_does_not_fail_every_call():
    assert outcome(WORD, "[DONE]", states_finish=False).ok


def test_a_whole_reply_has_no_first_token():
    result = outcome_of(exchange(completion()), 0, 0.0, states_finish=True)
    assert (result.ok, result.output_tokens, list(result.latencies_ms())) == (True, 3, ["e2e_ms"])


def test_only_another_requests_canary_is_cross_talk():
    own, other = new_canary(), new_canary()
    request = chat_request(messages=[{"role": "user", "content": f"Say {own}"}])
    misspelt = [
        own[:at] + letter + own[at + 1 :] for at in range(2, len(own)) for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    ]

    def judge(text):
        return no_cross_talk.judge(exchange(completion(text), request))

    assert judge(f"{own.lower()} {own}{own} " + " ".join(misspelt)) == HELD
    assert judge("ZQABCDEFGHIJKLM and a story") is None
    assert isinstance(judge(f"{own} ZQ{other.lower()}s"), Broken)
