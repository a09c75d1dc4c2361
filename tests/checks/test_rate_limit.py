"""The rate-limit checks, on profiles and limiters that the reference pipeline does not have."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inferproof.wire.budget import Budget
from inferproof_planted import Reply, dialect, meters, start_planted
from inferproof_planted.meters import FirstCallWindow, FixedWindow, SlidingLog, TokenBucket
from tests.support.checking import accusations, run_checks
from tests.support.virtual_limiter import VirtualEndpoint, check_virtually

MINUTE, DAY = 60, 86_400
CORRECT = [FixedWindow, FirstCallWindow, SlidingLog, meters.SlidingCounter, TokenBucket]


@settings(max_examples=25)
@given(
    request_meter=st.sampled_from([*CORRECT, meters.SlicedWindow]),
    token_meter=st.sampled_from(CORRECT),
    limits=st.sampled_from([{"requests": 3}, {"requests": 20}, {"tokens": 5000}, {"requests": 12, "tokens": 2000}]),
    window_s=st.sampled_from([1, 3, 10, MINUTE]),
    slowness=st.sampled_from([0.001, 0.02, 0.3]),
    traits=st.fixed_dictionaries({"late": st.booleans(), "refusals_count": st.booleans(), "seed": st.integers(0, 99)}),
)
def test_no_correct_limiter_is_accused(request_meter, token_meter, limits, window_s, slowness, traits):
    kinds = {"requests": request_meter, "tokens": token_meter}
    used = {kind: kinds[kind](limit, window_s) for kind, limit in limits.items()}
    endpoint = VirtualEndpoint(used, latency_s=slowness * window_s, **traits)
    assert accusations(check_virtually(endpoint, window_s=window_s, **limits)) == []


@pytest.mark.parametrize("meter", CORRECT)
def test_a_limit_a_minute_passes_within_a_few_minutes(meter):
    endpoint = VirtualEndpoint({"requests": meter(60, MINUTE), "tokens": meter(20_000, MINUTE)})
    results = check_virtually(endpoint, requests=60, tokens=20_000)
    assert {result.verdict for result in results.values()} == {"pass"}
    assert endpoint.now - endpoint.started_s < 6 * MINUTE


@pytest.mark.parametrize("limit", [3, 60])
@pytest.mark.parametrize("meter", [FixedWindow, FirstCallWindow, SlidingLog])
def test_one_request_too_many_is_caught(meter, limit):
    endpoint = VirtualEndpoint({"requests": meter(limit + 1, MINUTE)})
    assert check_virtually(endpoint, requests=limit)["requests"].verdict == "fail"


@pytest.mark.parametrize("meter", CORRECT)
@pytest.mark.parametrize(("kind", "limit"), [("requests", 20), ("tokens", 5000)])
def test_twice_the_limit_is_caught(meter, kind, limit):
    endpoint = VirtualEndpoint({kind: meter(2 * limit, MINUTE)})
    assert check_virtually(endpoint, **{kind: limit})[kind].verdict == "fail"


@pytest.mark.parametrize("meter", [SlidingLog, TokenBucket])
def test_a_limit_a_minute_that_comes_back_each_second_is_caught(meter):
    endpoint = VirtualEndpoint({"requests": meter(20, 1)}, latency_s=0.01)
    assert check_virtually(endpoint, requests=20)["requests"].verdict == "fail"


@pytest.mark.parametrize("meter", [FirstCallWindow, SlidingLog])
def test_a_wait_of_always_one_second_is_caught_in_a_short_window(meter):
    endpoint = VirtualEndpoint({"requests": meter(8, 2)}, stated_wait=lambda _: 1, latency_s=0.01)
    assert check_virtually(endpoint, requests=8, window_s=2)["retry-after-works"].verdict == "warn"


def test_a_limit_that_leaves_out_the_output_is_named_as_a_dialect():
    endpoint = VirtualEndpoint({"tokens": SlidingLog(5000, MINUTE)}, charge=lambda request, prompt, output: prompt)
    result = check_virtually(endpoint, tokens=5000)["tokens"]
    assert (result.verdict, result.finding.tolerance) == ("warn", "input-only-limit")


@pytest.mark.parametrize(("limit", "window_s"), [(8, MINUTE), (20, 10 * MINUTE)])
def test_a_far_stricter_limit_is_caught(limit, window_s):
    endpoint = VirtualEndpoint({"requests": SlidingLog(limit, window_s)})
    assert check_virtually(endpoint, requests=20)["not-stricter"].verdict == "warn"


@pytest.mark.parametrize(("enforced", "verdict"), [(20, "pass"), (25, "inconclusive"), (1000, "fail")])
def test_a_daily_limit_is_judged_without_waiting(enforced, verdict):
    endpoint = VirtualEndpoint({"requests": SlidingLog(enforced, DAY)})
    results = check_virtually(endpoint, requests=20, window_s=DAY)
    assert results["requests"].verdict == verdict
    assert endpoint.now - endpoint.started_s < MINUTE


@pytest.mark.parametrize(("kind", "limit"), [("requests", 10_000), ("tokens", 2_000_000)])
def test_a_limit_beyond_the_budget_is_not_provoked(kind, limit):
    budget = Budget()
    result = check_virtually(VirtualEndpoint({kind: SlidingLog(limit, MINUTE)}), budget, **{kind: limit})[kind]
    assert result.verdict == "inconclusive" and "--budget-" in result.reason
    assert budget.requests < 40 and budget.tokens < 2000


def test_nothing_is_sent_without_consent(pipeline):
    budget, profile = Budget(), {**pipeline.profile, "rate_limit": None}
    results = run_checks(profile, pipeline.env, ["rate-limit"], budget=budget)
    assert {result.verdict for result in results.values()} == {"inconclusive"}
    assert budget.requests == 5  # the model list, and one call to find each route


def test_a_key_that_does_not_work_is_named(pipeline):
    env = {**pipeline.env, pipeline.profile["rate_limit"]["api_key_env"]: "sk-revoked-long-ago"}
    result = run_checks(pipeline.profile, env, ["rate-limit.requests"])["rate-limit.requests"]
    assert result.verdict == "inconclusive" and "401" in result.reason


def test_the_limited_key_may_be_the_main_one(pipeline):
    limit = dict(pipeline.profile["rate_limit"])
    profile = {**pipeline.profile, "api_key_env": limit.pop("api_key_env"), "rate_limit": limit}
    results = run_checks(profile, pipeline.env, ["rate-limit.status", "context-window.overflow-refused"])
    assert accusations(results) == []
    assert results["rate-limit.status"].verdict == "pass"
    assert "token limit" in results["context-window.overflow-refused"].reason


def test_where_only_chat_is_counted_each_free_route_has_a_finding_that_calls_it(pipeline):
    limit = {"api_key_env": pipeline.profile["rate_limit"]["api_key_env"], "tokens": 1500, "window_s": 2}
    with start_planted(
        pipeline.profile | {"rate_limit": limit}, pipeline.env, defects=["only-chat-tokens-counted"]
    ) as proxy:
        result = run_checks(proxy.profile, pipeline.env, ["rate-limit.tokens"])["rate-limit.tokens"]
    called = {one.route: {re.search(r"/v1/([a-z/]+)", line)[1] for line in one.curl} for one in result.breaches}
    assert called == {route: {route} for route in ("responses", "messages", "completions", "embeddings")}


def test_a_form_that_is_always_refused_is_not_taken_for_the_limit(pipeline):
    @dialect.request()
    def one_turn_only(call):
        """An earlier answer gets 400, as on llama.cpp's Responses."""
        return Reply.refusal(400, "Cannot determine type of 'item'") if b'"assistant"' in call.raw else None

    with start_planted(pipeline.profile, pipeline.env, dialects=[one_turn_only]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["rate-limit.status", "rate-limit.tokens"], routes=["chat"])
    assert accusations(results) == []
    assert results["rate-limit.status"].verdict == "pass"
