"""A request that makes the target fail is sent three times at most, and what is skipped is not sent."""

import random
import time
from itertools import pairwise

import pytest

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.checks.probe import Probe
from inferproof.checks.recovery import Onset
from inferproof.job import Job
from inferproof.rules.errors.requests import legal_request, not_retried
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import UnreachableError
from inferproof_planted import Reply, dialect, start_planted
from tests.support.checking import accusations, run_checks

NOT_RETRIED, LEGAL = not_retried.id, legal_request.id


def crashing(is_flawed, times, *, opens_at=None):
    """With `opens_at`, so many crashes open a circuit breaker for everyone."""

    @dialect.request()
    def crash(call):
        """One flaw gets 500."""
        if len(times) == opens_at and time.monotonic() < times[-1] + 1.5:
            page = Reply.of({}, 503, {"content-type": "text/html"})
            page.raw = b"<h1>No healthy upstream</h1>"
            return page
        if is_flawed(call):
            times.append(time.monotonic())
            return Reply.refusal(500, "Internal error.")
        return None

    return crash


def checked(engine, plant, only, **options):
    with start_planted({"base_url": engine.base_url}, dialects=[plant]) as proxy:
        return run_checks(proxy.profile, only=only, **options)


@pytest.mark.parametrize(
    ("is_flawed", "rule"),
    [
        (lambda call: b"no-such-type" in call.raw and "tools" not in call.body, NOT_RETRIED),
        (lambda call: b"<|endoftext|>" in call.raw, LEGAL),
        (lambda call: len(call.raw) > 2 * call.facts.context_window, "context-window.overflow-refused"),
    ],
    ids=["an invalid schema", "a special token", "an overflow"],
)
def test_a_flaw_that_each_route_spells_in_its_own_way_is_sent_three_times_in_all(pipeline, is_flawed, rule):
    times = []
    with start_planted(pipeline.profile, pipeline.env, dialects=[crashing(is_flawed, times)]) as proxy:
        result = run_checks(proxy.profile, pipeline.env, [rule])[rule]
    assert (result.verdict, len(times)) == ("fail", 3)


def not_json(call):
    return call.method == "POST" and not call.body


def warm(call):
    return call.body.get("temperature") == "warm"


@pytest.mark.parametrize(
    ("is_flawed", "rule"),
    [(warm, NOT_RETRIED), (not_json, NOT_RETRIED), (lambda c: c.body.get("stop", 0) is None, LEGAL)],
    ids=["in every mode", "broken JSON", "in a bundle"],
)
def test_a_flaw_is_proven_in_three_spaced_sends(engine, monkeypatch, is_flawed, rule):
    monkeypatch.setattr("inferproof.checks.sender.SPACING_S", 0.2)
    times = []
    results = checked(engine, crashing(is_flawed, times), [rule])
    assert (results[rule].verdict, len(times)) == ("fail", 3)
    assert min(later - earlier for earlier, later in pairwise(times)) >= 0.2


@pytest.mark.parametrize(("opens_at", "verdict"), [(1, "inconclusive"), (3, "fail")])
def test_an_open_breaker_is_waited_out_and_blames_nothing_else(engine, opens_at, verdict):
    times = []
    results = checked(engine, crashing(warm, times, opens_at=opens_at), [NOT_RETRIED, "errors.shape"])
    result = results[NOT_RETRIED]
    assert (result.verdict, len(times), results["errors.shape"].verdict) == (verdict, opens_at, "pass")
    assert "warm" in result.model_dump_json()


def test_a_target_that_never_recovers_ends_the_run_and_names_the_request(engine, monkeypatch):
    monkeypatch.setattr("inferproof.checks.recovery.LONGEST_WAIT_S", 0.3)
    times = []
    with pytest.raises(UnreachableError, match=r"(?s)stopped answering.*warm"):
        checked(engine, crashing(lambda call: times or warm(call), times), [NOT_RETRIED])


def test_a_call_that_only_met_the_outage_is_not_named(engine, monkeypatch):
    monkeypatch.setattr("inferproof.checks.recovery.LONGEST_WAIT_S", 0.1)
    times = []
    plant = crashing(lambda call: times or b"poison" in call.raw, times)
    with (
        start_planted({"base_url": engine.base_url}, dialects=[plant]) as proxy,
        Job(Target(Profile(**proxy.profile), {})) as job,
    ):
        probe = Probe(job)
        poison, bystander = probe.build("poison"), probe.build("bystander")
        probe.sender.timed([poison], [None])
        with pytest.raises(UnreachableError, match=r"after POST .*poison.*Internal error\.\n") as stopped:
            probe.send(bystander)
    assert "bystander" not in str(stopped.value)


def test_any_call_that_was_under_way_when_the_first_failed_may_be_the_cause():
    def call(started_s, lasted_s, status):
        return Exchange(Request("POST", "/completions", b"{}"), started_s, lasted_s, Ending.COMPLETE, status=status)

    passed, served = call(1, 1, 500), call(3, 4, 200)
    slow, first, later = call(4, 5, 500), call(5, 1, 502), call(7, 1, 503)
    onset = Onset()
    for one in (passed, first, served, later, slow):
        onset.note(one)
    assert onset.calls() == [slow, first]


def test_an_impossible_request_of_another_area_counts(engine):
    times = []
    only = [NOT_RETRIED, "context-window.overflow-refused"]
    results = checked(engine, crashing(lambda call: len(call.raw) > 2 * engine.context_window, times), only)
    assert ([results[rule].verdict for rule in only], len(times)) == (["fail", "fail"], 3)


def test_an_endpoint_that_fails_at_random_is_not_accused(engine):
    rng = random.Random(1)

    begun = []
    plant = crashing(lambda call: begun and rng.random() < 0.25, [])
    with (
        start_planted({"base_url": engine.base_url}, dialects=[plant]) as proxy,
        Job(Target(Profile(**proxy.profile), {})) as job,
    ):
        probe = Probe(job)
        begun.append(True)
        for number in range(30):
            probe.ask(f"Say {number}.", cap=1, greedy=False)
    assert probe.tally.result(legal_request).finding is None


def test_what_is_skipped_is_neither_sent_nor_judged(engine):
    seen = []

    @dialect.request()
    def watch(call):
        """Keeps what was asked."""
        seen.append(call.body)

    results = checked(engine, watch, ["errors"], skip=["errors.malformed", "tools", "embeddings", "responses"])
    assert "errors.malformed" not in results and accusations(results, ["fail", "error"]) == []
    assert results["errors.out-of-range"].held
    assert [body for body in seen if body.get("tools") or "input" in body or body.get("temperature") == "warm"] == []
