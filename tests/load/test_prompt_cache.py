from decimal import Decimal

import pytest

from inferproof.api.routes import ROUTES
from inferproof.load.outcome import Outcome
from inferproof.load.prefixes import PLACES
from inferproof.load.stats.engine_metrics import gauges_in
from inferproof.load.stats.prompt_cache import CacheUse
from inferproof.report.prompt_cache import cache_lines
from inferproof.target.profile import Prices
from inferproof_planted import start_planted
from tests.support.loading import plan_for, run_generator
from tests.support.scripted_endpoint import scripted_endpoint

AGENT = {"turns": 7, "shared_prefix_tokens": 900, "tools": 2, "prompt_tokens": 260, "output_tokens": 16}


def agents(target, env, route="chat", **calls):
    scenario = {"users": 2, "requests": 14, "calls": AGENT | calls, "objectives": {"cache_hit_share": 0.9}}
    return run_generator(target.base_url, profile=target.profile, env=env, routes=[route], **scenario)


@pytest.mark.parametrize("route", ROUTES)
def test_a_sound_cache_holds_what_could_be_cached(route, pipeline):
    load = agents(pipeline, pipeline.env, route, exact_length=False)
    assert (load.errors, load.findings, load.misses, load.cache.problem) == (0, [], [], None)
    assert load.cache.cached_share == pytest.approx(load.cache.reusable_share, abs=0.02)
    assert load.cache.cached_share > 0.75
    assert any("sent as text" in note for note in load.notes) == (route == "completions")


@pytest.mark.parametrize(
    ("defect", "cause"), [("sessions-scattered", "balancer"), ("prefix-changed-each-call", "changing the prefix")]
)
def test_a_wasted_cache_is_exposed(defect, cause, pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[defect]) as proxy:
        load = agents(proxy, pipeline.env)
    assert cause in load.cache.problem
    assert [miss.split()[0] for miss in load.misses] == ["cache_hit_share"]


def test_a_session_grows_by_tool_results_and_outlives_a_cancelled_call():
    with scripted_endpoint(gap_s=0.002) as endpoint:
        calls = {"turns": 8, "tools": 2, "cancel_share": 0.4, "output_tokens": 40}
        load = run_generator(endpoint.url, users=1, requests=8, calls=calls, objectives={"cache_hit_share": 0.5})
    last = endpoint.bodies[-1]
    made = [call["id"] for message in last["messages"] for call in message.get("tool_calls", [])]
    assert made == [message["tool_call_id"] for message in last["messages"] if message["role"] == "tool"] != []
    assert (len(last["messages"]), len(last["tools"])) == (15, 2)
    assert (load.cancelled > 0, load.errors, load.unfinished) == (True, 0, 0)
    assert [one.id for one in load.findings if one.verdict == "fail"] == []
    assert "states no cached tokens" in load.gaps[-1].cause


def turn(places, cached, ttft_s=1.0):
    """With a token for each byte."""
    size = PLACES[places - 1]
    marks = {"marks": list(range(1, places + 1)), "prompt_size": size, "size": size, "continues": True}
    return Outcome(0, 0, 1, cap=1, ttft_s=ttft_s, input_tokens=size, cached_tokens=cached, states_cache=True, **marks)


def test_time_and_money_saved_and_lost():
    plan = plan_for()
    plan.calibrations[0].prefill_s = 0.0001
    use = CacheUse(plan)
    for call in (turn(100, 0), turn(200, 2216)):
        use.add(call)
    cache = use.result(Prices(input=Decimal(300), cached_input=Decimal(100)))
    assert (cache.reusable_tokens, cache.saved_s, cache.lost_s) == (3216, 0.222, 0.1)
    assert (cache.saved_cost, cache.lost_cost) == (0.4432, 0.2)
    assert "33.5% of the input could be cached; the target claims 23.1%" in cache_lines(cache)[0]


def test_a_cache_with_large_blocks_is_not_accused():
    use = CacheUse(plan_for())
    for places in range(40, 200, 10):
        use.add(turn(places, PLACES[places - 11] // 1056 * 1056 * (places > 40)))
    assert (use.result(None).missed_turns, use.result(None).later_turns) == (0, 15)


def test_the_engines_own_counts_are_read():
    text = 'vllm:prefix_cache_hits_total{engine="0"} 30.0\nvllm:prefix_cache_queries_total{engine="0"} 40.0\n'
    assert gauges_in(text) == {"cache_hits": 30, "cache_queries": 40}
