"""Finding the window where nothing states it, and keeping to the budget."""

import pytest

from inferproof.checks.areas.context_window import layouts
from inferproof.checks.areas.context_window.gauge import Gauge
from inferproof.checks.probe import Probe
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_planted import CHAT, defect, dialect, start_planted
from inferproof_reference.engines.simulated import start_simulated
from tests.support.checking import accusations, run_checks

AREA = ["context-window"]
FITS, TRUNCATION = "context-window.fits-served", "context-window.no-truncation"
REFUSED = "context-window.overflow-refused"


def bare(engine):
    return {"base_url": engine.base_url, "model": engine.model}


@pytest.fixture(scope="module")
def vast_engine(tmp_path_factory):
    with start_simulated(tmp_path_factory.mktemp("vast"), context_window=1_000_000, prefill_ms=0) as running:
        yield running


@dialect.usage()
def usage_without_cached_tokens(usage, call):
    """Another rule's bug, which must not be taken for a prompt that was cut."""
    usage["prompt_tokens"] -= (usage.pop("prompt_tokens_details", None) or {}).get("cached_tokens", 0)


@dialect.json()
def without_usage(body, call):
    """Likewise."""
    body.pop("usage", None)


@dialect.usage()
def streams_count_half(usage, call):
    """Likewise."""
    usage["prompt_tokens"] //= 2 if call.streamed else 1


@dialect.usage()
def streams_count_double(usage, call):
    """Likewise."""
    usage["prompt_tokens"] *= 2 if call.streamed else 1


@dialect.usage()
def long_prompts_count_one_more(usage, call):
    """Rounding that tilts the ruler, so that a prompt meant to be just over the window fits."""
    usage["prompt_tokens"] += usage["prompt_tokens"] > 150


@defect.around(TRUNCATION, on=CHAT)
async def cut_to_a_fixed_size_in_secret(call):
    """Keeps the end of the prompt, and counts all of it."""
    message = call.body["messages"][-1]
    dropped, message["content"] = message["content"][:-4000], message["content"][-4000:]
    reply = await call.forward()
    if reply.body.get("usage"):
        reply.body["usage"]["prompt_tokens"] += len(dropped) // 2
    return reply


@pytest.mark.parametrize("hidden", [[], ["overflow-without-sizes"], ["error-quotes-another-window"]])
def test_an_undeclared_window_is_found_to_the_token(engine, hidden):
    with (
        start_planted(bare(engine), defects=hidden, dialects=["window-not-listed"]) as proxy,
        Job(Target(Profile(**proxy.profile), {})) as job,
    ):
        [result] = CheckRunner(job, select_rules([FITS])).settle_all()
    assert (result.verdict, job.report.traits["context_window"]) == ("pass", engine.context_window)


def test_the_edge_of_a_small_window_is_found_with_a_foreign_tokenizer(tmp_path):
    with start_simulated(tmp_path, context_window=512, foreign_tokenizer=True, reasoning_tokens=24) as engine:
        assert {result.verdict for result in run_checks(bare(engine), only=AREA).values()} == {"pass"}


@pytest.mark.parametrize("plant", ["prompt-truncated", cut_to_a_fixed_size_in_secret])
def test_truncation_is_caught_without_knowing_the_window(engine, plant):
    with start_planted(bare(engine), defects=[plant], dialects=["window-not-listed"]) as proxy:
        assert run_checks(proxy.profile, only=[TRUNCATION])[TRUNCATION].verdict == "fail"


def test_truncation_is_caught_without_usage(engine):
    with start_planted(bare(engine), defects=["prompt-truncated"], dialects=[without_usage]) as proxy:
        assert run_checks(proxy.profile, only=[REFUSED])[REFUSED].verdict == "fail"


@pytest.mark.parametrize("plant", [usage_without_cached_tokens, without_usage])
def test_poor_usage_is_not_taken_for_a_fault_of_the_window(engine, plant):
    with start_planted(bare(engine), dialects=[plant]) as proxy:
        results = run_checks(proxy.profile, only=AREA)
    assert accusations(results) == []
    assert results[REFUSED].verdict == "pass"


@pytest.mark.parametrize("miscount", [streams_count_half, streams_count_double], ids=["half", "double"])
@pytest.mark.parametrize("rounding", [[], [long_prompts_count_one_more]], ids=["exact", "rounded"])
def test_a_miscounted_stream_is_not_taken_for_a_fault_of_the_window(pipeline, rounding, miscount):
    with start_planted(pipeline.profile, pipeline.env, dialects=[*rounding, miscount]) as proxy:
        assert accusations(run_checks(proxy.profile, pipeline.env, AREA)) == []


def test_a_miscounted_stream_does_not_hide_an_overflow_that_is_served(pipeline):
    planted = {"defects": ["streamed-prompt-truncated"], "dialects": [streams_count_half]}
    with start_planted(pipeline.profile, pipeline.env, **planted) as proxy:
        assert run_checks(proxy.profile, pipeline.env, [REFUSED])[REFUSED].verdict == "fail"


def test_fresh_prompts_of_one_size_count_the_same(engine):
    """Parts are joined without a gap, so a part's first letter can merge with the letter before it."""
    with Job(Target(Profile(**bare(engine)), {})) as job:
        gauge = Gauge(Probe(job))
        requests = [gauge.request(layouts.PARTS, (3, 0), fresh=True) for _ in range(40)]
        counts = {gauge.probe.send(request).reply.usage.prompt for request in requests}
    assert len({request.body for request in requests}) > 1
    assert len(counts) == 1


@pytest.mark.parametrize(("window", "most_tokens"), [(131_072, 200_000), (262_144, 500_000)])
def test_truncation_at_a_large_window_is_caught_by_default(tmp_path, window, most_tokens):
    budget = Budget()
    with (
        start_simulated(tmp_path, context_window=window, prefill_ms=0) as engine,
        start_planted(bare(engine), defects=["prompt-truncated"]) as proxy,
    ):
        assert run_checks(proxy.profile, only=[TRUNCATION], budget=budget)[TRUNCATION].verdict == "fail"
        stated = Budget(tokens=100_000)
        assert run_checks(proxy.profile, only=[TRUNCATION], budget=stated)[TRUNCATION].verdict == "inconclusive"
    assert budget.tokens <= budget.max_tokens <= most_tokens
    assert stated.tokens < 2000


def test_a_window_too_dear_is_not_filled(vast_engine):
    budget = Budget()
    results = run_checks(bare(vast_engine), only=AREA, budget=budget)
    assert results[FITS].verdict == "inconclusive" and "--budget-tokens" in results[FITS].reason
    assert accusations(results) == []
    assert budget.tokens < 2000


def test_a_vast_undeclared_window_is_not_taken_for_truncation(vast_engine):
    with start_planted(bare(vast_engine), dialects=["window-not-listed"]) as proxy:
        results = run_checks(proxy.profile, only=AREA, budget=Budget(tokens=80_000))
    assert accusations(results) == []
    assert "context_window" in results[FITS].reason


def test_the_rate_limit_checks_keep_their_part_of_a_small_budget(pipeline):
    budget = Budget(tokens=16_000)
    results = run_checks(pipeline.profile, pipeline.env, AREA, budget=budget)
    assert results[REFUSED].verdict == "pass"
    assert budget.tokens_left >= 7500
