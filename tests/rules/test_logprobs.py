import pytest

from inferproof.rules.rule import HELD, Broken
from inferproof.rules.sampling.logprobs import logprobs, logprobs_agree, logprobs_spelling
from tests.support.exchanges import chat_request, completion, exchange


def entry(token, logprob=-0.5, **others):
    alternatives = [{"token": name, "logprob": value} for name, value in others.items()]
    return {"token": token, "logprob": logprob, "bytes": None, "top_logprobs": alternatives}


def answer(text, entries, finish="stop", **fields):
    body = completion(text, finish)
    body["choices"][0]["logprobs"] = {"content": entries}
    return exchange(body, chat_request(logprobs=True, **fields))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hi there", ["Hi", "Ġthere", "<|im_end|>"]),
        ("né", ["n", "\\xc3", "\\xa9"]),
        ("Yes", ["<think>", "hm", "</think>", "Yes"]),
    ],
)
def test_tokens_may_be_spelt_in_any_way_and_cover_more_than_the_text(text, tokens):
    assert logprobs.judge(answer(text, [entry(token) for token in tokens])) == HELD


def test_a_missing_entry():
    assert isinstance(logprobs.judge(answer("Hi there", [entry("Hi")])), Broken)


def test_alternatives_are_bounded_only_by_a_number_that_was_sent():
    entries = [entry("Hi", Hi=-0.5, Ho=-2)]
    assert logprobs.judge(answer("Hi", entries)) == HELD
    assert isinstance(logprobs.judge(answer("Hi", entries, top_logprobs=0)), Broken)


def test_an_unlikely_token_need_not_be_among_the_alternatives_but_a_likely_one_must():
    assert logprobs_agree.judge(answer("Hi", [entry("Hi", -7, Ho=-0.5, Ha=-2)])) == HELD
    assert isinstance(logprobs_agree.judge(answer("Hi", [entry("Hi", -1, Ho=-0.5, Ha=-2)])), Broken)


@pytest.mark.parametrize(
    ("text", "tokens", "finish", "sound"),
    [
        ("Hi there", [" Hi", " there"], "length", True),
        ("Hi", ["Hi", " END"], "stop", True),
        ("Hi", ["<think>", "</think>", "Hi"], "length", True),
        ("Hi", ["Hi", "\\xf0"], "length", True),
        ("Hi there", ["Hi", "there"], "stop", False),
        ("Hi", ["Hi", " there"], "length", False),
    ],
)
def test_tokens_and_text_differ_only_by_what_a_server_may_hide(text, tokens, finish, sound):
    assert (logprobs_spelling.judge(answer(text, [entry(token) for token in tokens], finish)) == HELD) is sound


def test_minus_infinity_is_not_json():
    assert isinstance(logprobs.judge(answer("Hi", [entry("Hi", Ho=float("-inf"))])), Broken)
