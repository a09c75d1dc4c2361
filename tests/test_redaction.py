import base64
import json
import re
from urllib.parse import quote

import pytest

from inferproof.target.redaction import Redactor

KEY = "sk-Zq8/vT3+mXw9Lp2/Rk7+nB4cYh6Jd1"


def masked(text, *secrets):
    redactor = Redactor()
    for secret in secrets or [KEY]:
        redactor.add(secret)
    return redactor.text(text)


@pytest.mark.parametrize(
    "echo",
    [
        *(KEY, KEY.upper(), KEY.lower(), KEY[:11], KEY[-11:], KEY[9:17], KEY.encode().hex()),
        *(quote(KEY, safe=""), quote(quote(KEY, safe="")), "".join(f"%{ord(c):02x}" for c in KEY)),
        *(KEY.replace("/", "\\/"), KEY.replace("+", "\\\\u002B"), KEY.replace("/", "&#x2F;")),
    ],
)
def test_an_echo_is_masked_in_place(echo):
    assert masked(f"İ bad key: {echo} (é)") == f"İ bad key: {'*' * len(echo)} (é)"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "Bearer ", "key: "])
def test_base64_is_masked_at_every_offset(encode, before):
    left = masked(encode(f"{before}{KEY}\n".encode()).decode())
    assert left.count("*") >= len(KEY) * 4 // 3 - 1


def test_the_ends_beside_an_ellipsis_are_masked():
    assert masked(f"{KEY[:6]}...{KEY[-4:]} is wrong") == "******...**** is wrong"


def test_a_key_spread_over_events_is_masked_and_they_stay_json():
    deltas = ["Key: ", *re.findall(".{1,3}", KEY), "."]
    stream = "".join(f"data: {json.dumps({'id': 'a', 'delta': {'content': text}})}\n\n" for text in deltas)
    events = [json.loads(event.removeprefix("data: ")) for event in masked(stream).strip().split("\n\n")]
    assert "".join(event["delta"]["content"] for event in events) == f"Key: {'*' * len(KEY)}."


def test_a_key_as_a_name_is_masked():
    redactor = Redactor()
    redactor.add(KEY)
    assert redactor.data({"stage_ms": {KEY: 1}}) == {"stage_ms": {"*" * len(KEY): 1}}


def test_honest_text_that_shares_words_with_a_header_is_left():
    text = "https://api.example.com llama-3.1-8b for production is empty"
    assert masked(text, "https://app.acme.dev", "eu-llama-3.1/x", "my-production-team", "EMPTY") == text
