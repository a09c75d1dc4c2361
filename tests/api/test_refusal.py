"""One cause is never read as another. The wordings are those of real services."""

import pytest

from inferproof.api.refusal import INCIDENTAL, Refusal
from inferproof.rules.outcomes import declined, not_offered
from tests.support.exchanges import chat_request, exchange

CASES = [
    (400, "Could not finish the message because max_tokens or model output limit was reached.", None, "SMALL_CAP"),
    (400, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.", None, "SMALL_CAP"),
    (400, "max_tokens must be at least 1, got -12.", None, "INVALID"),
    (400, "`max_tokens` must be greater than `thinking.budget_tokens`.", None, "INVALID"),
    (400, "Unsupported parameter: 'max_tokens' is not supported with this model.", None, "UNSUPPORTED"),
    (400, "'temperature' does not support 0. Only the default (1) value is supported.", None, "UNSUPPORTED"),
    (400, "Invalid 'temperature': decimal below minimum value. Expected a value >= 0.", None, "INVALID"),
    (413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000.", "rate_limit_exceeded", "PLAN"),
    (429, "Request too large for gpt-4o. The input or output tokens must be reduced.", "rate_limit_exceeded", "PLAN"),
    (413, "Request Entity Too Large", None, "BODY_SIZE"),
    (429, "Your requests have exceeded rate limit.", "RateLimitReached", "RATE"),
    (402, "This request requires more credits, or fewer max_tokens.", 402, "PLAN"),
    (402, "Insufficient Balance", None, "CREDIT"),
    (400, "Your credit balance is too low to access the Anthropic API.", None, "CREDIT"),
    (429, "You exceeded your current quota.", "insufficient_quota", "CREDIT"),
    (400, "Incorrect API key provided.", "invalid-argument", "KEY"),
    (400, "prompt is too long: 3333404 tokens > 200000 maximum", None, "WINDOW"),
    (400, "The total length of all messages is too long.", "too_many_prompt_tokens", "WINDOW"),
    (400, "This model's maximum prompt length is 131072.", None, "WINDOW"),
    (400, "Tool choice is required, but model did not call a tool", "tool_use_failed", "GENERATION"),
    (400, "The requested model 'x' does not exist.", "model_not_found", "MODEL"),
    (400, "The prompt triggered the content management policy.", "content_filter", "FILTER"),
    (404, "Unknown request URL: POST /v1/moderations.", "unknown_url", "UNSUPPORTED"),
    (500, "The server had an error.", None, None),
]


@pytest.mark.parametrize(("status", "message", "code", "name"), CASES)
def test_the_cause(status, message, code, name):
    call = exchange({"error": {"message": message, "code": code}}, chat_request(max_tokens=4), status=status)
    assert call.refusal is (name and Refusal[name])
    assert not_offered(call) == (name == "UNSUPPORTED")
    if call.refusal in INCIDENTAL:
        assert not (call.refused or declined(call))


def test_a_cap_that_no_model_takes_is_invalid():
    call = exchange({"error": {"message": "max_tokens must be at least 1"}}, chat_request(max_tokens=0), status=400)
    assert call.refusal is Refusal.INVALID
