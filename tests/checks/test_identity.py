"""Endpoints that are odd but sound, where the identity rules could be misled."""

import math
import random

import pytest

from inferproof.checks.fingerprint import take_fingerprint
from inferproof.checks.probe import Probe
from inferproof.job import Job
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_planted import CHAT, dialect, start_planted
from tests.support.checking import accusations, run_checks


def tables(choice):
    return [(entry, entry["top_logprobs"]) for entry in (choice.get("logprobs") or {}).get("content") or []]


@dialect.choice(on=CHAT)
def logprobs_after_temperature(choice, call):
    """As the sampler saw them."""
    heat = call.body.get("temperature") or 1
    for entry, others in tables(choice):
        total = math.log(sum(math.exp(one["logprob"] / heat) for one in others))
        for one in (entry, *others):
            one["logprob"] = min(0, one["logprob"] / heat - total)


@dialect.request(on=CHAT)
def default_top_k(call):
    """Sampling is truncated unless the caller says otherwise."""
    call.body.setdefault("top_k", 5)


@dialect.choice(on=CHAT)
def logprobs_scatter(choice, call):
    """Half of the calls are exact. The others are each off in their own way, as when a batch changes the experts."""
    rng = call.state.setdefault("rng", random.Random(0))
    size = rng.choice([0, 1.5])
    for _, others in tables(choice):
        for one in others:
            one["logprob"] -= size * rng.random()


def judged(pipeline, rule, **plants):
    with start_planted(pipeline.profile, pipeline.env, **plants) as proxy:
        return run_checks(proxy.profile, pipeline.env, [rule], routes=["chat"], concurrency=1)


@pytest.mark.parametrize("plant", [logprobs_after_temperature, default_top_k], ids=lambda plant: plant.name)
def test_a_sound_sampler_is_not_accused(pipeline, plant):
    result = judged(pipeline, "identity.temperature", dialects=[plant])["identity.temperature"]
    assert result.verdict == "pass" or "seldom torn" in result.reason


def test_a_temperature_that_looks_wrong_is_sampled_for_6_000_tokens(engine, monkeypatch):
    monkeypatch.setattr("inferproof.rules.identity.temperature._ODDS_TO_BREAK", math.inf)
    prompts = []

    @dialect.request(on=CHAT)
    def watch(call):
        """Keeps what was asked."""
        prompts.extend([str(call.body["messages"])] * (call.body.get("max_tokens") == 64 and "top_p" in call.body))

    with start_planted({"base_url": engine.base_url}, defects=["temperature-rescaled"], dialects=[watch]) as proxy:
        budget = Budget()
        (result,) = run_checks(proxy.profile, only=["identity.temperature"], routes=["chat"], budget=budget).values()
    assert (result.verdict, "too narrowly" in result.reason) == ("inconclusive", True)
    assert budget.tokens > 6000 and len(set(prompts)) == len(prompts) > 36


def test_scattered_answers_are_not_two_models(pipeline):
    results = judged(pipeline, "identity.one-model", dialects=[logprobs_scatter])
    assert accusations(results) == []
    assert results["identity.one-model"].verdict == "inconclusive"


@pytest.mark.parametrize("hidden_words", [0, 150])
def test_a_fingerprint_costs_at_most_10_000_tokens(pipeline, hidden_words):
    @dialect.request(on=CHAT)
    def hidden_prompt(call):
        """Makes every call dearer."""
        call.body["messages"][:0] = [{"role": "system", "content": "Be kind. " * (hidden_words // 2)}]

    with (
        start_planted(pipeline.profile, pipeline.env, dialects=[hidden_prompt]) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env)) as job,
    ):
        assert len(take_fingerprint(Probe(job)).samples) >= 8
    assert job.budget.tokens <= 10_000


def test_an_endpoint_without_log_probabilities_is_asked_twice_as_many_prompts(pipeline):
    sizes = []
    for dialects in ([], ["logprobs-are-501"]):
        with (
            start_planted(pipeline.profile, pipeline.env, dialects=dialects) as proxy,
            Job(Target(Profile(**proxy.profile), pipeline.env)) as job,
        ):
            sizes.append(len(take_fingerprint(Probe(job)).samples))
        assert job.budget.tokens <= 10_000
    assert sizes == [32, 64]
