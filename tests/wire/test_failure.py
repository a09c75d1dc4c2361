import pytest

from inferproof.api.exchange import Ending, Exchange
from inferproof.wire.failure import failure_cause, failure_stage
from tests.support.exchanges import chat_request, chunk, completion, events, exchange

ROLE, TOKEN, FINISH = chunk({"role": "assistant"}), chunk({"content": "a"}), chunk(finish="stop")


def refusal(status, message="No.", headers=None, **fields):
    return exchange({"error": {"message": message, **fields}}, status=status, headers=headers)


CASES = [
    (exchange(completion()), None, None),
    (exchange(events(TOKEN, FINISH, "[DONE]")), None, None),
    (exchange(events(TOKEN), ending=Ending.LEFT), None, None),
    (refusal(429, "Too many tokens for your context window quota."), "rate-limit", "gateway"),
    (refusal(429, "Model is overloaded"), "rate-limit", "router"),
    (refusal(429, code="insufficient_quota"), "no-credit", "gateway"),
    (refusal(401), "auth", "gateway"),
    (refusal(422), "invalid-request", "gateway"),
    (refusal(404, "The model `x` does not exist."), "unknown-model", "balancer+router"),
    (refusal(400, code="context_length_exceeded"), "context-window", "tokenizer"),
    (refusal(403, "Your input was flagged."), "content-filter", "postprocess"),
    (refusal(503, "The queue is full."), "overloaded", "router"),
    (exchange(b"<html>", status=502), "upstream", "balancer+router+prefill+decode"),
    (refusal(500), "server-error", "unknown"),
    (refusal(500, headers={"server-timing": "gateway;dur=1, error;desc=billing"}), "server-error", "billing"),
    (refusal(500, stage="<b>"), "server-error", "unknown"),
    (refusal(200, code=429), "rate-limit", "gateway"),
    (exchange(events(TOKEN, {"error": {"message": "Lost."}})), "server-error", "decode"),
    (exchange(events(TOKEN)), "cut-short", "decode"),
    (exchange(events(ROLE), ending=Ending.TIMEOUT), "timeout", "router+prefill"),
    (exchange(events(TOKEN, FINISH), ending=Ending.BROKEN), "broken-connection", "postprocess+billing"),
    (exchange(b"<html>"), "malformed", "unknown"),
    (Exchange(chat_request(), 0, 1, Ending.NO_CONNECTION), "no-connection", "network"),
    (Exchange(chat_request(), 0, 1, Ending.TIMEOUT, sent_s=0.1), "timeout", "unknown"),
]


@pytest.mark.parametrize(("call", "cause", "stage"), CASES)
def test_cause_and_stage(call, cause, stage):
    assert (failure_cause(call), failure_stage(call)) == (cause, stage)
