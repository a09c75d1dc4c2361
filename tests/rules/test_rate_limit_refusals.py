import pytest

from inferproof.rules.rate_limit import headers, refusals
from inferproof.rules.rule import HELD, Broken
from inferproof.target.tolerances import Tolerance
from tests.support.exchanges import chunk, completion, events, exchange

ERROR = {"message": "Rate limit reached.", "type": "requests", "code": "rate_limit_exceeded"}
DATE = "Fri, 02 Oct 2026 10:00:00 GMT"


def refusal(error=ERROR, **sent):
    return exchange({"error": error}, status=429, headers={name.replace("_", "-"): one for name, one in sent.items()})


@pytest.mark.parametrize("value", ["1", "3600", "Fri, 02 Oct 2026 10:00:30 GMT"])
def test_readable_waits(value):
    assert refusals.retry_after_format.judge(refusal(retry_after=value, date=DATE)) == HELD


@pytest.mark.parametrize("value", ["0", "-3", "", "2s", "1, 1", "1790000000", "nan", "Fri, 02 Oct 2026 09:00:00 GMT"])
def test_waits_that_mislead(value):
    judgement = refusals.retry_after_format.judge(refusal(retry_after=value, date=DATE))
    assert isinstance(judgement, Broken) and judgement.tolerance is None


def test_a_fractional_wait_is_a_dialect():
    assert refusals.retry_after_format.judge(refusal(retry_after="0.25")).tolerance is Tolerance.FRACTIONAL_RETRY_AFTER


@pytest.mark.parametrize(("milliseconds", "agree"), [("4200", True), ("5900", True), ("5", False), ("9000", False)])
def test_the_two_waits_agree_within_rounding(milliseconds, agree):
    assert (refusals.retry_after_ms.judge(refusal(retry_after="5", retry_after_ms=milliseconds)) == HELD) is agree


def test_spent_credit_owes_no_wait_but_a_code_of_its_own():
    spent = {"message": "You exceeded your current quota.", "type": "insufficient_quota", "code": "insufficient_quota"}
    assert refusals.retry_after.judge(refusal(spent)) is None
    assert refusals.error_code.judge(refusal(spent)) == HELD
    assert isinstance(refusals.error_code.judge(refusal(ERROR | {"message": spent["message"]})), Broken)


def test_a_limit_met_in_mid_stream_could_not_have_been_a_429():
    assert refusals.refused_before_stream.judge(exchange(events(chunk({"content": "Hi"}), {"error": ERROR}))) is None
    opened = exchange(events(chunk({"role": "assistant"}), {"error": ERROR}))
    assert isinstance(refusals.refused_before_stream.judge(opened), Broken)


def test_a_passing_fault_is_not_taken_for_the_limit():
    fault = exchange({"error": {"message": "Unavailable."}}, status=503)
    assert refusals.status.judge(fault, fault, exchange(completion())) is None
    assert isinstance(refusals.status.judge(fault, fault, fault), Broken)


@pytest.mark.parametrize(("limit", "remaining"), [("0", "0"), ("-1", "-1"), ("10", "11"), ("10", "9.5"), ("10", "")])
def test_placeholder_quotas(limit, remaining):
    reply = refusal(x_ratelimit_limit_requests=limit, x_ratelimit_remaining_requests=remaining)
    assert isinstance(headers.header_format.judge(reply), Broken)
