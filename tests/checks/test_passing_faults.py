"""What looks like a bug in one reply, but comes from load, luck or a cache, is not reported."""

import copy
import itertools

import pytest

from inferproof_planted import CHAT, LEGACY, Reply, dialect, start_planted
from inferproof_reference.engines.simulated import start_simulated
from tests.support.checking import accusations, run_checks

PERSISTENCE = ["errors.not-retried", "errors.legal-request", "errors.spelling", "errors.malformed"]


def failing(status, pattern):
    @dialect.request(on=(CHAT, LEGACY))
    def overloaded(call):
        """Some calls fail, whatever they hold."""
        return Reply.refusal(status, "Try later.", headers={"retry-after-ms": "1"}) if next(pattern) else None

    return overloaded


@pytest.mark.parametrize(
    ("status", "pattern"), [(503, [0, 1]), (500, [0, 0, 0, 1, 1]), (502, [0] * 20 + [1] * 3), (429, [0, 0, 1])]
)
def test_faults_that_strike_any_call_are_not_blamed_on_a_request(status, pattern, engine):
    with start_planted({"base_url": engine.base_url}, dialects=[failing(status, itertools.cycle(pattern))]) as proxy:
        results = run_checks(proxy.profile, only=PERSISTENCE)
    assert {result.verdict for result in results.values()} == {"pass"}, accusations(results)


@dialect.around(on=(CHAT, LEGACY))
async def cached(call):
    """A request that was seen before gets the same reply."""
    if call.raw not in call.state:
        reply = await call.forward()
        call.state[call.raw] = reply, reply.events and [event async for event in reply.events]
    reply, events = call.state[call.raw]
    return Reply.stream(copy.deepcopy(events)) if events else Reply.of(copy.deepcopy(reply.body), reply.status)


def test_a_cache_before_a_model_that_is_not_repeatable_fakes_no_proof(tmp_path):
    only = ["sampling", "streaming.same-text", "streaming.same-finish", "streaming.whole-characters"]
    with (
        start_simulated(tmp_path, repeatable=False, decode_ms=0.1) as engine,
        start_planted({"base_url": engine.base_url}, dialects=[cached]) as proxy,
    ):
        results = run_checks(proxy.profile, only=only)
    assert accusations(results) == []
    assert results["sampling.temperature"].verdict == "pass"


def test_an_alias_for_two_models_is_not_a_wrong_name(engine):
    turns = itertools.cycle(["east", "west"])

    @dialect.json()
    def two_models(body, call):
        """Two deployments take turns."""
        body["model"] = call.notes.get("model") or call.notes.setdefault("model", next(turns))

    with start_planted({"base_url": engine.base_url}, dialects=[two_models]) as proxy:
        assert run_checks(proxy.profile, only=["models.same-name"])["models.same-name"].verdict == "pass"
