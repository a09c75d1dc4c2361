"""Black boxes with known delays. Their replies are played, not waited for, so the figures are exact."""

import pytest

from benchmarks.staged_server import ROUTER_FIRST, TABLE_ORDER
from inferproof.stages.ladder import BAD_KEY_CALLS
from inferproof.vocabulary import Stage
from inferproof.wire.budget import Budget

DELAYS = {"gateway": 5, "balancer": 7, "tokenizer": 11, "router": 13, "prefill": 100, "postprocess": 17, "billing": 19}
TOKENIZER_APART = ["gateway", "tokenizer", "balancer+router+prefill", "decode", "postprocess+billing"]
TABLE = ["gateway", "balancer+tokenizer", "router+prefill", "decode", "postprocess+billing"]
NO_WINDOW = ["gateway", "balancer+tokenizer+router+prefill", "decode", "postprocess+billing"]
NO_STREAM = ["gateway", "balancer+tokenizer", "router+prefill+postprocess+billing", "decode"]
KEY_LAST = ("gateway", "body", "balancer", "tokenizer", "window", "key", "router", "model")
LATE_ROUTER = ("gateway", "key", "body", "balancer", "model", "tokenizer", "window", "router")
LATE_VALIDATION = ("gateway", "key", "json", "balancer", "router", "model", "tokenizer", "window", "body")


def without(*checks):
    return tuple(step for step in TABLE_ORDER if step not in checks)


SERVERS = {
    "table order": ({}, TABLE),
    "router first": ({"order": ROUTER_FIRST}, TOKENIZER_APART),
    "model found early, slot taken late": ({"order": LATE_ROUTER}, TOKENIZER_APART),
    "key checked last": ({"order": KEY_LAST}, TABLE),
    "validation left to the engine": ({"order": LATE_VALIDATION}, TOKENIZER_APART),
    "no key, any model": ({"order": without("key", "model")}, TABLE),
    "no window check": ({"order": without("window")}, NO_WINDOW),
    "unlisted window": ({"lists_window": False}, TABLE),
    "small unlisted window": ({"lists_window": False, "window": 512}, TABLE),
    "large window, cap refused": ({"window": 32_768, "refuses_cap": True}, TABLE),
    "huge window": ({"window": 1_000_000}, NO_WINDOW),
    "costly tokenizer": ({"tokenizer_ms": 0.01}, TABLE),
    "costly tokenizer, cap refused": ({"tokenizer_ms": 0.01, "refuses_cap": True}, TABLE),
    "no usage": ({"usage": False}, TABLE),
    "five tokens a chunk": ({"tokens_per_chunk": 5}, TABLE),
    "hidden reasoning": ({"hidden_tokens": 12}, TABLE),
    "nothing but hidden reasoning": ({"hidden_tokens": 500, "least_cap": 16}, NO_STREAM),
    "short answers": ({"longest_answer": 9}, TABLE),
    "buffered stream": ({"buffers": True}, NO_STREAM),
    "no stream": ({"streams": False}, NO_STREAM),
    "prefix cache": ({"caches": True}, TABLE),
    "slow to refuse a key": ({"order": KEY_LAST, "refusal_ms": {"key": 900}}, TABLE),
    "slow to refuse a body": ({"order": ("gateway", "body", *TABLE_ORDER[1:]), "refusal_ms": {"body": 9}}, TABLE),
    "slow to refuse a model": ({"refusal_ms": {"model": 900}}, TABLE),
    "rate limited": ({"throttles_every": 3}, TABLE),
    "a costly key check after validation": ({"order": ("json", "body", *without("body"))}, TABLE),
}


def true_ms(name, call, settings):
    costs = DELAYS | {"decode": 2.0 * (call.output_tokens - 1)}
    costs["prefill"] += 0.05 * call.prompt_tokens
    costs["tokenizer"] += settings.get("tokenizer_ms", 0) * call.prompt_tokens
    return sum(costs[stage] for stage in name.split("+"))


@pytest.mark.parametrize(("settings", "names"), SERVERS.values(), ids=SERVERS)
def test_each_entry_is_what_its_stages_take(played, settings, names):
    job = played(delays_ms=DELAYS, prefill_ms=0.05, decode_ms=2.0, **settings)
    entries, call = job.report.stages, job.report.latency.call

    assert [entry.name for entry in entries] == ["dns", "connect", "network", *names]
    assert sorted(stage for name in names for stage in name.split("+")) == sorted(Stage)
    for entry in entries[3:]:
        assert entry.basis == "inferred"
        assert entry.ms == pytest.approx(true_ms(entry.name, call, settings), abs=0.5), entry.name
    rates = [entry.per_token_ms for entry in entries if entry.per_token_ms is not None]
    assert rates == pytest.approx([0.05, 2.0], rel=0.02)
    assert sum(entry.ms for entry in entries) == pytest.approx(call.total.ms, abs=0.5)
    assert sum(request.key == "wrong" for request in job.client.sent) <= BAD_KEY_CALLS


@pytest.mark.parametrize("noise", [{"jitter_ms": 4}, {"sometimes": ("gateway", 0.5, 60)}], ids=["jitter", "two modes"])
def test_noise_at_the_gateway_stays_out_of_the_other_entries(played, noise):
    report = played(budget=Budget(), delays_ms=DELAYS, prefill_ms=0.05, decode_ms=2.0, **noise).report

    for entry in report.stages[4:]:
        truth = true_ms(entry.name, report.latency.call, {})
        assert entry.ms == pytest.approx(truth, abs=2), entry.name
        assert entry.low_ms - 0.5 <= truth <= entry.high_ms + 0.5, entry.name


def test_the_ladder_is_listed_in_the_order_of_the_servers_checks(played):
    probes = [rung.probe for rung in played(order=KEY_LAST).report.latency.ladder]

    assert probes == ["unknown route", "invalid body", "over the window", "bad key", "unknown model"]


def test_an_overflow_refused_after_prefill_does_not_pass_for_the_tokenizer(played):
    report = played(tokenizer_ms=0.05, prefill_ms=0).report

    assert "balancer+tokenizer+router+prefill" in [entry.name for entry in report.stages]
    assert report.latency.claims[-1].verdict == "does not hold"


@pytest.mark.parametrize(
    ("tokens", "requests", "usage"), [(4_000, 300, True), (15_000, 300, False), (200_000, 70, True)]
)
def test_a_small_budget_is_kept_and_still_gives_a_waterfall(played, tokens, requests, usage):
    job = played(budget=Budget(tokens, requests), delays_ms=DELAYS, usage=usage)

    assert job.budget.tokens <= tokens
    assert job.budget.requests <= requests
    assert not job.report.problems
    assert next(entry.ms for entry in job.report.stages if entry.name == "gateway") == pytest.approx(5, abs=0.1)


def test_on_a_very_slow_engine_the_calls_shrink(played):
    report = played(prefill_ms=20, decode_ms=400).report
    rates = [entry.per_token_ms for entry in report.stages if entry.per_token_ms]

    assert report.latency.call.total.ms < 5_000
    assert rates == pytest.approx([20, 400])


def test_a_budget_too_small_for_any_figure_says_what_to_raise(played):
    report = played(budget=Budget(200_000, 20)).report

    assert report.stages is None
    assert "--budget-requests" in report.problems[0].message
