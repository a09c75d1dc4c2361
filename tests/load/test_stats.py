import heapq
import math
import random

import pytest
from hdrh.histogram import HdrHistogram

from inferproof.load.cost import costs
from inferproof.load.outcome import Outcome
from inferproof.load.stats.capacity import Search, Step
from inferproof.load.stats.distribution import Distribution
from inferproof.load.stats.engine_metrics import gauges_in
from inferproof.load.stats.saturation import Saturation
from inferproof.load.stats.timeline import Timeline
from inferproof.load.stats.totals import Totals
from inferproof.load.workload.scenario import CapacitySearch, Objectives
from inferproof.target.profile import Prices
from tests.support.loading import plan_for


def call(started_s, ttft_s=0.1, decode_s=0.9, **fields):
    times = {"ttft_s": ttft_s, "decode_s": decode_s, "itl_s": decode_s / 9}
    return Outcome(0, started_s, started_s + ttft_s + decode_s, output_tokens=10, **times, **fields)


def test_merged_percentiles_are_those_of_all_the_values():
    rng = random.Random(0)
    values = [rng.lognormvariate(3, 2) for _ in range(3000)]
    parts = [Distribution() for _ in range(3)]
    for number, value in enumerate(values):
        parts[number % 3].add(value)
    for part in parts[1:]:
        part.pack()
        parts[0].merge(part)
    result, ranked = parts[0].percentiles(with_histogram=True), sorted(values)
    assert (result.p50, result.p99, result.max) == pytest.approx((ranked[1499], ranked[2969], ranked[-1]), rel=0.001)
    assert HdrHistogram.decode(result.histogram).get_value_at_percentile(50) / 1000 == pytest.approx(
        result.p50, rel=0.002
    )


@pytest.mark.parametrize("digits", [2, 3])
@pytest.mark.parametrize("count", [1, 2, 3, 1000])
def test_a_histogram_is_the_one_that_the_library_would_record(digits, count):
    rng, ours, theirs = random.Random(0), Distribution(digits), HdrHistogram(1, 86_400_000_000, digits)
    for ms in [rng.lognormvariate(0, 9) - 0.001 for _ in range(count)]:
        ours.add(ms)
        theirs.record_value(round(min(max(ms, 0), 86_400_000) * 1000))
    assert ours.percentiles(with_histogram=True).histogram == theirs.encode().decode()


def test_a_long_run_has_a_short_timeline_that_loses_nothing():
    timeline = Timeline()
    for second in range(2000):
        timeline.add(call(second + 0.5, ttft_s=0.4 if second > 1000 else 0.1))
    moments = timeline.moments(2016)
    assert len(moments) <= 240
    assert sum(moment.output_tokens_per_s for moment in moments) * moments[0].at_s == pytest.approx(20_000, rel=0.001)
    assert (moments[0].ttft_p50_ms, moments[-2].ttft_p50_ms) == (100, 400)


def test_tokens_count_when_they_came():
    timeline = Timeline()
    timeline.add(call(0, ttft_s=1.5, decode_s=2))
    assert [moment.output_tokens_per_s for moment in timeline.moments(4)] == [0, 2.5, 5, 2.5]


def test_goodput_and_objectives():
    totals = Totals(Objectives(ttft_ms=200, percentile=50, error_rate=0.2, output_tokens_per_s=5))
    for outcome in (call(0), call(1), call(2, ttft_s=0.5), call(3, cause="timeout")):
        totals.add(outcome)
    goodput = totals.figures(10)["goodput"]
    assert (goodput.share, goodput.requests_per_s, goodput.output_tokens_per_s) == (0.5, 0.2, 2)
    met = {objective.name: objective.met for objective in totals.objectives(10)}
    assert met == {"ttft_ms": True, "error_rate": False, "output_tokens_per_s": False}


def test_an_objective_that_nothing_measured_is_not_met():
    assert not any(objective.met for objective in Totals(Objectives(ttft_ms=200)).objectives(10))


def test_one_straggler_does_not_dilute_the_throughput():
    totals = Totals(Objectives(), until_s=10)
    for outcome in (*map(call, range(10)), call(9, ttft_s=100)):
        totals.add(outcome)
    assert totals.figures(10)["output_tokens_per_s"] == 10


def test_cost():
    counts = {"requests": 12, "errors": 2, "input_tokens": 3_000_000, "cached_tokens": 10**6, "output_tokens": 10**6}
    by_token, by_hour = costs(Prices(input=2, cached_input=1, output=10, gpu_hour=4), counts, 1800)
    assert (by_token.total, by_token.per_request, by_token.per_million_tokens) == (15, 1.5, 3.75)
    assert (by_hour.total, by_hour.per_million_output_tokens) == (2, 2)


def search_a_queue(limit_ms, service_rate=37, noise_s=0.01, **settings):
    """One server with a fixed service time."""
    plan, rng = plan_for(rate=4, think_s=9, objectives={"ttft_ms": limit_ms}), random.Random(0)
    search = Search(plan, CapacitySearch(**settings))
    while rate := search.next_level():
        step, free_s = Step(plan, search.settings, rate, 0), 0.0
        for number in range(math.ceil(rate * 20)):
            free_s = max(free_s, number / rate) + 1 / service_rate
            step.add(call(number / rate, ttft_s=free_s - number / rate + rng.expovariate(1 / noise_s)))
        search.record(step)
    return search.result()


@pytest.mark.parametrize("limit_ms", [300, 60_000], ids=["by the objective", "by the growing queue"])
def test_the_search_finds_the_capacity(limit_ms):
    capacity = search_a_queue(limit_ms)
    assert (capacity.rate, capacity.users, capacity.bounded) == (36, 357, True)
    assert [step.rate for step in capacity.steps][:4] == [4, 8, 16, 32]


def test_noise_is_not_a_queue():
    capacity = search_a_queue(60_000, service_rate=1000, noise_s=2, max_rate=20)
    assert (capacity.rate, capacity.bounded) == (20, False)


def test_the_search_can_find_nothing():
    capacity = search_a_queue(limit_ms=5)
    assert (capacity.rate, capacity.summary[:25]) == (None, "No step met the objective")


def search_with_users(think_s, service_s=0.1, **settings):
    """One server, and users who wait for it."""
    plan, rng = plan_for(think_s=think_s, objectives={"ttft_ms": 1000}), random.Random(0)
    search = Search(plan, CapacitySearch(of="users", first_users=8, step_s=60, **settings))
    while users := search.next_level():
        step, free_s = Step(plan, search.settings, users, 100), 0.0
        due = [100 + place / users * think_s for place in range(int(users))]
        while (at_s := heapq.heappop(due)) < 160:
            free_s = max(free_s, at_s) + service_s
            step.add(call(at_s, ttft_s=free_s - at_s, decode_s=0))
            heapq.heappush(due, free_s + think_s * rng.uniform(0.5, 1.5))
        search.record(step)
    return search.result()


def test_think_time_raises_the_capacity_in_users():
    eager, thinking = search_with_users(0, service_s=0.095), search_with_users(10)
    assert (eager.users, eager.rate) == (10, pytest.approx(10.5, abs=0.1))
    assert 70 <= thinking.users <= 105 and thinking.rate == pytest.approx(thinking.users / 10.3, rel=0.1)


def test_a_sweep_runs_every_step_past_a_miss():
    capacity = search_with_users(0, sweep=[32, 1, 4, 16])
    assert [(step.users, step.met) for step in capacity.steps] == [(1, True), (4, True), (16, False), (32, False)]
    assert [round(step.ttft_ms.p50, -2) for step in capacity.steps] == [100, 400, 1600, 3200]


def test_engine_metrics_are_summed_over_replicas():
    text = """# HELP vllm:num_requests_waiting x
vllm:num_requests_waiting{engine="0",model_name="a } b"} 3.0
vllm:num_requests_waiting{engine="1"} 4.0
vllm:num_requests_waiting_by_reason{reason="capacity"} 7.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.5
vllm:num_preemptions_total 2
vllm:num_preemptions_created 1.7e9
llamacpp:requests_processing NaN
"""
    assert gauges_in(text) == {"waiting": 7, "kv_cache_use": 0.5, "preemptions": 2}


@pytest.mark.parametrize(
    ("cpu_s", "unsent", "advice"),
    [([0, 1, 2, 3], 0, None), ([0, 0.1, 2, 2.1], 0, "used 95% of a core"), ([0, 0, 0, 0], 5, "ulimit -n")],
)
def test_a_generator_is_saturated_by_its_processor_or_its_sockets(cpu_s, unsent, advice):
    saturation = Saturation()
    for number, used_s in enumerate(cpu_s):
        saturation.add("one", {"at_s": 2 * number, "cpu_s": used_s, "lags_ms": [1.0], "unsent": unsent * number})
    verdict = saturation.verdict({}, 100)
    assert advice in verdict.advice if advice else not verdict.saturated


def test_the_warm_up_is_left_out_of_the_throughput():
    totals = Totals(Objectives(), warm_until_s=5, until_s=10)
    for outcome in (call(0, decode_s=4.9), *map(call, range(5, 10))):
        totals.add(outcome)
    assert totals.figures(10)["output_tokens_per_s"] == 10
