import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof.wire.window import quoted_window
from tests.support.exchanges import exchange


def quoted(message, **fields):
    return quoted_window(exchange({"error": {"message": message, "code": 400, **fields}}, status=400).reply.error)


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9001 tokens.",
        "You passed 9001 input tokens. However, the model's context length is only 8192 tokens.",
        "The decoder prompt (length 9001) is longer than the maximum model length of 8192.",
        "request (9001 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "The input (9001 tokens) is longer than the model's context length (8,192 tokens).",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9001 `inputs` tokens",
        "prompt is too long: 9001 tokens > 8192 maximum",
        "Max Input Tokens=8192, Got=9001",
    ],
)
def test_the_window_is_told_from_the_size(message):
    assert quoted(message) == 8192


def test_the_window_may_stand_in_a_field():
    assert quoted("The request is too long.", n_prompt_tokens=9001, n_ctx=8192) == 8192


@pytest.mark.parametrize("message", ["Too long.", "max_tokens is too large: at most 16384 completion tokens."])
def test_other_numbers_are_not_a_window(message):
    assert quoted(message) is None


@given(st.text())
def test_any_ending_is_safe(text):
    window = quoted(f"maximum context length is {text}")
    assert window is None or window >= 16
