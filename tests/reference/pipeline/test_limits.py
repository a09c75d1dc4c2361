"""Limits per key, in the process and in real Redis."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from inferproof_reference import redis_server
from inferproof_reference.launch import start_pipeline, start_redis
from tests.support.gateway import MESSAGES, Client, chunk, ending, eventually

GOOD = [chunk("good"), ending(prompt=10, completion=10)]


@pytest.fixture
def redis(tmp_path):
    with start_redis(tmp_path) as running:
        yield running


@pytest.fixture(params=["local", "redis"])
def limiter(request):
    return {"redis_url": request.getfixturevalue("redis").url, "timeout_s": 30} if request.param == "redis" else {}


def remaining(reply, what):
    return int(reply.headers[f"x-ratelimit-remaining-{what}"])


def test_requests_are_refused_before_the_engine_until_the_stated_wait_is_over(limiter, bench):
    engine = bench.engine(GOOD)
    client = bench.gateway(engine, limits={"requests": 2, "window_s": 1}, limiter=limiter)
    refused = eventually(lambda: [reply for reply in [client.chat(stream=True)] if reply.is_error])[0]
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "rate_limit_exceeded")
    assert (remaining(refused, "requests"), len(engine.bodies)) == (0, len(client.charges()))
    time.sleep(int(refused.headers["retry-after-ms"]) / 1000)
    assert client.chat().status_code == 200


def test_tokens_are_reserved_and_then_settled_at_what_was_used(limiter, bench):
    client = bench.gateway(bench.engine(GOOD), limits={"tokens": 150, "window_s": 600}, limiter=limiter)
    first, second = (client.chat(max_tokens=100, stream=stream) for stream in (False, True))
    assert remaining(first, "tokens") - remaining(second, "tokens") == 20
    assert client.chat(max_tokens=105).headers["retry-after"]
    hopeless = client.chat(max_tokens=200)
    assert (hopeless.status_code, hopeless.headers["x-should-retry"]) == (429, "false")


def test_a_call_that_is_refused_or_fails_spends_nothing(limiter, bench):
    engine = bench.engine((500, {}, {}))
    client = bench.gateway(engine, limits={"requests": 1, "window_s": 600}, limiter=limiter)
    blocked = [{"role": "user", "content": "CANARY-IN-41"}]
    assert [client.chat(**each).status_code for each in ({"n": 0}, {"messages": blocked}, {})] == [400, 400, 502]
    engine.script = GOOD
    assert [client.chat().status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("limit", [{"requests": 2, "concurrency": 1}, {"tokens": 150}])
def test_counting_tokens_has_a_quota_of_its_own(limiter, bench, limit):
    client = bench.gateway(bench.engine(GOOD), limits=limit | {"window_s": 600}, limiter=limiter)
    body = {"model": "toy", "messages": [MESSAGES[0] | {"content": " river" * 100}]}
    replies = [client.post("messages/count_tokens", json=body) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[2].json()["error"]["type"] == "rate_limit_error" and replies[2].headers["retry-after"]
    assert [client.chat(max_tokens=50).status_code for _ in range(2)] == [200, 200]
    assert len(client.charges()) == 2


def test_a_slot_is_held_to_the_end_of_a_stream(limiter, bench):
    end = threading.Event()
    client = bench.gateway(bench.engine([chunk("a"), end, ending()]), limits={"concurrency": 1}, limiter=limiter)
    held = client.open_chat()
    assert client.chat().status_code == 429
    end.set()
    held.read()
    assert client.chat().status_code == 200


@pytest.mark.parametrize("limit", [{"requests": 25}, {"tokens": 25 * 12}])
def test_two_replicas_together_admit_exactly_the_limit(engine, redis, tmp_path, limit):
    overrides = {"limiter": {"redis_url": redis.url, "timeout_s": 30}, "keys": {"default": limit | {"window_s": 600}}}
    with (
        start_pipeline(engine, tmp_path, overrides) as one,
        start_pipeline(engine, tmp_path, overrides, env=one.env) as other,
        ThreadPoolExecutor(20) as pool,
    ):
        clients = [Client(each.base_url, one.api_key, engine.model) for each in (one, other)]
        body = {"model": engine.model, "prompt": [65] * 10, "max_tokens": 2, "ignore_eos": True}
        replies = pool.map(lambda number: clients[number % 2].post("completions", json=body), range(100))
        assert Counter(reply.status_code for reply in replies) == {200: 25, 429: 75}
        assert all(client.charges() for client in clients)


def test_the_slot_of_a_killed_replica_comes_back(redis, bench, tmp_path):
    engine = bench.engine([chunk("a"), threading.Event()])
    limiter, keys = {"redis_url": redis.url, "lease_s": 0.5, "timeout_s": 30}, {"default": {"concurrency": 1}}
    with start_pipeline(engine.facts, tmp_path, {"limiter": limiter, "keys": keys}) as pipeline:
        client = Client(pipeline.base_url, pipeline.api_key, "toy")
        held = client.open_chat()
        engine.script = GOOD
        pipeline.restart()
        eventually(lambda: client.chat().status_code == 200)
        held.close()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("policy", "statuses"), [("refuse", [503, 503]), ("local", [200, 429])])
def test_without_redis_the_stated_policy_holds(redis, bench, policy, statuses, frozen):
    limiter = {"redis_url": redis.url, "when_redis_is_down": policy, "timeout_s": 0.3}
    client = bench.gateway(bench.engine(GOOD), limits={"requests": 1, "window_s": 600}, limiter=limiter)
    redis.child.signal(signal.SIGSTOP if frozen else signal.SIGKILL)
    assert [client.chat().status_code for _ in statuses] == statuses
    redis.restart()
    eventually(lambda: client.chat().status_code == 200)


def test_a_missing_redis_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(redis_server.SetupError, match="apt install redis-server"):
        redis_server.find_redis()
