"""Whether a refusal of paced calls is held against the limiter."""

import pytest

from inferproof.rules.rate_limit.admission import not_stricter
from inferproof.rules.rule import Broken
from tests.support.exchanges import chat_request, completion, exchange, usage


@pytest.mark.parametrize(("counted", "accused"), [(9, True), (96, False)])
def test_calls_that_cost_more_than_was_expected_accuse_nobody(counted, accused):
    request = chat_request(max_tokens=1)
    served = [exchange(completion(usage=usage(counted, 1)), request, started_s=n * 0.3) for n in range(6)]
    refused = exchange({"error": {"message": "Rate limit reached."}}, request, status=429, started_s=1.8)
    judgement = not_stricter.judge(*served, refused, rested=True, requests=None, tokens=600, window_s=3.0)
    assert isinstance(judgement, Broken) is accused
