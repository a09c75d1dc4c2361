"""A load is Incomplete when it was not the one asked for, and only then. These runs are made of records."""

from collections import defaultdict

import pytest

from inferproof.load.outcome import Outcome
from inferproof.load.stats.capacity import Search, Step
from inferproof.load.stats.record import RunRecord
from inferproof.load.workload.scenario import CapacitySearch
from tests.support.loading import plan_for

STREAM = {"ttft_s": 0.1, "decode_s": 0.4, "itl_s": 0.005, "stall_s": 0.01, "chunks": 64}
BUFFERED = {"ttft_s": 0.5, "decode_s": 0, "itl_s": None, "stall_s": None, "buffered": True}
THINKING = {"ttft_s": None, "itl_s": None, "stall_s": None, "chunks": 0}


def call(started_s, length_s=0.5, **fields):
    return Outcome(0, started_s, started_s + length_s, **STREAM | {"output_tokens": 64, "cap": 64} | fields)


def calls(seconds=30, **fields):
    return [call(number / 4, **fields) for number in range(seconds * 4)]


def result(outcomes, *, closed_s=30, reason="duration", cpu=0.1, lag_ms=1, unsent=0, plan=None, **scenario):
    plan = plan_for(**{"users": 2, "duration_s": 30} | scenario).model_copy(update=plan)
    record, by_end = RunRecord(plan, None), defaultdict(list)
    for one in outcomes:
        by_end[int(one.ended_s)].append(one)
    for second in range(max([closed_s, *by_end]) + 1):
        report = {
            "at_s": second,
            "in_flight": sum(one.started_s <= second < one.ended_s for one in outcomes),
            "cpu_s": cpu * second,
            "lags_ms": [lag_ms if second == 9 else 1],
            "unsent": unsent * second,
            "resent": 0,
            "closed_s": closed_s,
            "reason": reason,
            "users": 2,
        }
        record.add("only", report, by_end[second])
    return record.result()


UNFINISHED = call(4, 40, unfinished=True, output_tokens=0)
CUT = {"reason": "budget", "closed_s": 2}
INCOMPLETE = {
    "of the 30 s asked for": (calls(2), CUT),
    "too few to measure": (calls(2), CUT | {"plan": {"length_asked": False}}),
    "before the search was over": (calls(2), CUT | {"users": None, "capacity": {}}),
    "could send only 120 of 480": (calls(), {"unsent": 12}),
    "not the target, was the limit": (calls(), {"cpu": 0.95}),
    "for 39 s of 44, from 5 s on, and 2 never": ([*calls(4), *[UNFINISHED] * 2], {"closed_s": 44, "duration_s": 44}),
    "completed no call for 24 s": ([*calls(4), call(4, 25, decode_s=24.9)], {}),
    "1 calls never finished": ([*calls(), UNFINISHED], {}),
    "arrived all at once": (calls(**BUFFERED), {"objectives": {"itl_ms": 10}}),
    "1 of the 64 tokens": (calls(output_tokens=1), {"objectives": {"e2e_ms": 900}}),
    "not streamed": (calls(**THINKING), {"objectives": {"ttft_ms": 900}, "calls": {"stream": False}}),
    "streamed any text": (calls(**THINKING), {"objectives": {"ttft_ms": 900}}),
    "held no text": (calls(**THINKING, empty=True), {}),
    "own delay": ([*calls(), call(9, ttft_s=0.9)], {"lag_ms": 800, "objectives": {"ttft_ms": 500, "percentile": 100}}),
    "Only 2 of 50 users": (calls(), {"users": 50}),
    "after the warm-up": (calls(), {"warmup_s": 40}),
}


@pytest.mark.parametrize("cause", INCOMPLETE)
def test_incomplete(cause):
    outcomes, settings = INCOMPLETE[cause]
    load = result(outcomes, **settings)
    [gap] = load.gaps
    assert cause in gap.cause and gap.cure
    assert not load.misses


SOUND = {
    "a model that ends early": (calls(output_tokens=20), {"objectives": {"e2e_ms": 900, "itl_ms": 10}}),
    "short answers to own prompts": (
        calls(output_tokens=2),
        {"objectives": {"e2e_ms": 900}, "plan": {"replies_asked": False}},
    ),
    "a cap spent on thinking": (calls(**THINKING), {"objectives": {"e2e_ms": 900}}),
    "buffering that no objective is about": (calls(**BUFFERED), {"objectives": {"ttft_ms": 900}}),
    "calls in flight at a stop": ([*calls(), call(29.8, unfinished=True)], {"reason": "stop"}),
    "slow calls": ([call(0, 14), call(14, 14), call(28, 14)], {}),
    "one long reply among short ones": ([*calls(9), call(9, 21, decode_s=20.9, output_tokens=3000)], {}),
    "the default budget as the end": (calls(9), {"reason": "budget", "closed_s": 9, "plan": {"length_asked": False}}),
    "one late moment": (calls(), {"lag_ms": 800, "objectives": {"ttft_ms": 500}}),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound(name):
    outcomes, settings = SOUND[name]
    load = result(outcomes, **settings)
    assert (load.gaps, load.misses) == ([], [])


def test_a_latency_that_is_missed_even_on_less_work_is_a_miss():
    load = result(calls(output_tokens=1), objectives={"e2e_ms": 100})
    assert (len(load.misses), load.gaps) == (1, [])
    assert (load.work.output_tokens, load.work.asked_output_tokens) == (1, 64)
    assert "1 of the 64" in load.unmeasured["e2e_ms"]


@pytest.mark.parametrize("fields", [BUFFERED, {"output_tokens": 1}], ids=["buffered", "short"])
def test_a_search_ends_at_a_step_that_cannot_be_judged(fields):
    plan, settings = plan_for(objectives={"itl_ms": 10}), CapacitySearch(step_s=30)
    search, step = Search(plan, settings), Step(plan, settings, 4, 0)
    for one in calls(**fields):
        step.add(one)
    search.record(step)
    assert (len(search.gaps), search.next_level(), search.result().rate) == (1, None, None)
