import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof.wire.quota import Quota, duration_s, waiting_cannot_help
from tests.support.exchanges import chat_request, exchange


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("0s", 0), ("6ms", 0.006), ("1.5s", 1.5), ("6m0s", 360), ("2h3m4.5s", 7384.5), ("250µs", 0.00025)],
)
def test_go_durations_are_read(text, seconds):
    assert duration_s(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "60", "-1s", "1d", "s", ".s", "1 s", "1s ", "1e3s", "١s", "1S", "9" * 400 + "s"])
def test_anything_else_is_not_a_duration(text):
    assert duration_s(text) is None


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_a_written_duration_reads_back(hours, minutes, milliseconds):
    text = f"{hours}h{minutes}m{milliseconds / 1000:g}s"
    assert duration_s(text) == pytest.approx(hours * 3600 + minutes * 60 + milliseconds / 1000)


@given(st.text() | st.text("0123456789.hmsunµ-+ "))
def test_any_text_gives_a_duration_or_nothing(text):
    seconds = duration_s(text)
    assert seconds is None or 0 <= seconds < float("inf")


def test_malformed_headers_read_as_absent():
    headers = {"x-ratelimit-limit-tokens": "900", "x-ratelimit-remaining-tokens": "-1", "x-ratelimit-reset-tokens": "7"}
    assert Quota.of(exchange({}, headers=headers), "tokens") == Quota(900, None, None)


@pytest.mark.parametrize(
    ("message", "cap", "hopeless"),
    [
        ("Request too large for m", 1, True),
        ("insufficient_quota", 1, True),
        ("Slow down", 901, True),
        ("Slow", 1, False),
    ],
)
def test_refusals_that_no_wait_cures(message, cap, hopeless):
    headers = {"x-ratelimit-limit-tokens": "900"}
    refusal = exchange({"error": {"message": message}}, chat_request(max_tokens=cap), status=429, headers=headers)
    assert waiting_cannot_help(refusal) is hopeless
