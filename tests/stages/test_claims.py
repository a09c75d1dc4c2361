import pytest

HOLDS, NOT, UNTOLD = "holds", "does not hold", "cannot tell"
PRICES = {"prices": {"input": 1, "output": 4, "cached_input": 0.5}}


def verdicts(job):
    return {claim.id: claim.verdict for claim in job.report.latency.claims}


def test_on_the_commonly_quoted_pipeline_every_claim_holds(played):
    delays = {"gateway": 5, "balancer": 2, "tokenizer": 3, "prefill": 300, "postprocess": 5, "billing": 5}
    job = played(
        PRICES, delays_ms=delays, prefill_ms=0.3, decode_ms=20, caches=True, timing={}, sometimes=("prefill", 0.3, 45)
    )

    assert [claim for claim in job.report.latency.claims if claim.verdict != HOLDS] == []
    cache = job.report.latency.cache
    assert cache.saved.ms == pytest.approx(0.3 * cache.cached_tokens, rel=0.15)


def test_on_a_slow_gateway_before_an_instant_engine_they_do_not(played):
    job = played({"prices": {"input": 1, "output": 1}}, delays_ms={"gateway": 90}, prefill_ms=0, decode_ms=0.1)
    found = verdicts(job)

    assert found.pop("streaming") == HOLDS
    assert found.pop("early-refusal") == UNTOLD
    assert set(found.values()) == {NOT}


def test_what_a_black_box_without_prices_cannot_show_is_left_open(played):
    found = verdicts(played(delays_ms={"prefill": 400}, caches=True, prefill_ms=0.1))

    assert found["first-token"] == HOLDS
    assert [found[name] for name in ("inference-share", "overhead", "caching", "output-cost")] == [UNTOLD] * 4
