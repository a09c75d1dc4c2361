"""What shows that a stream holds its slot. Two streams fill the slots, with tokens from 0.01 s to 0.4 s."""

from dataclasses import replace

import pytest

from inferproof.rules.rate_limit.concurrency import concurrency
from inferproof.rules.rule import HELD, Broken
from tests.support.exchanges import chunk, completion, events, exchange


def stream(first_token_s=0.01):
    call = exchange(events(*[chunk({"content": "a"})] * 40, chunk(finish="length"), "[DONE]"))
    late_s = first_token_s - 0.01
    return replace(call, reads=tuple((at_s + late_s, data) for at_s, data in call.reads), ended_s=call.ended_s + late_s)


def refused(started_s):
    return exchange({"error": {"message": "Too many calls."}}, status=429, started_s=started_s)


def answered(started_s, at_s):
    return replace(exchange(completion(), started_s=started_s), ended_s=at_s - started_s)


@pytest.mark.parametrize(
    ("intruders", "judgement"),
    [
        pytest.param([refused(0.1)], HELD, id="refused"),
        pytest.param([answered(0.1, 0.45), answered(0.15, 0.46)], HELD, id="queued"),
        pytest.param([refused(0.005)], None, id="refused-before-any-stream-began"),
        pytest.param([answered(0.1, 0.35)], None, id="answered-slowly-before-any-stream-ended"),
        pytest.param([answered(0.1, 0.35), refused(0.15)], None, id="one-refusal-does-not-excuse-the-other-call"),
        pytest.param([answered(0.39, 0.45)], None, id="sent-as-the-streams-ended"),
    ],
)
def test_only_a_call_that_met_running_streams_is_evidence(intruders, judgement):
    assert concurrency.judge(stream(), stream(), *intruders, limit=2) == judgement


def test_a_call_that_is_answered_amid_the_streams_breaks_the_limit():
    assert isinstance(concurrency.judge(stream(), stream(), answered(0.1, 0.15), limit=2), Broken)


def test_a_call_about_as_slow_as_the_streams_was_not_queued():
    holders = [stream(first_token_s=0.3) for _ in range(2)]
    assert concurrency.judge(*holders, answered(0.35, 0.75), limit=2) is None


def test_a_stream_that_the_engine_keeps_waiting_holds_a_slot_too():
    assert concurrency.judge(stream(), stream(first_token_s=0.45), refused(0.1), limit=2) == HELD
