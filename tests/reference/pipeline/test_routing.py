"""The balancer and the router."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.gateway import GOOD, chunk, ending, eventually


def in_regions(*regions):
    return {
        "clusters": {f"c{number}": {"region": region} for number, region in enumerate(regions, 1)},
        "replicas": {f"engine-{n}": {"cluster": f"c{n}"} for n in range(1, len(regions) + 1)},
        "balancer": {"regions": ["near", "far"], "health_interval_s": 0.02},
    }


def test_the_nearest_healthy_region_is_used(bench):
    far, near = bench.engine(GOOD), bench.engine(GOOD)
    client = bench.gateway(far, near, **in_regions("far", "near"))

    def served_once_health_is(status):
        eventually(lambda: client.get(f"{client.origin}/health").json()["replicas"]["engine-2"] is status)
        client.chat()
        return len(near.bodies), len(far.bodies)

    assert served_once_health_is(True) == (1, 0)
    near.healthy = False
    assert served_once_health_is(False) == (1, 1)
    near.healthy = True
    assert served_once_health_is(True) == (2, 1)
    near.healthy = far.healthy = False
    eventually(lambda: client.get(f"{client.origin}/health").status_code == 503)


def test_within_a_region_the_fewest_connections_win(bench):
    busy, idle = bench.engine([chunk("a"), threading.Event()]), bench.engine(GOOD)
    client = bench.gateway(busy, idle, **in_regions("near", "near"))
    held = client.open_chat()
    assert [client.chat().status_code for _ in range(3)] == [200] * 3
    assert (len(busy.bodies), len(idle.bodies)) == (1, 3)
    held.close()


def test_an_alias_is_answered_with_the_version_that_served(bench):
    old, new = bench.engine(GOOD), bench.engine(GOOD)
    models = {"toy-2": {"aliases": ["toy-latest"], "pool": "large"}}
    client = bench.gateway(old, new, models=models, replicas={"engine-2": {"model": "toy-2"}})
    assert [client.chat(model=name).json()["model"] for name in ("toy-latest", "toy-2", "toy")] == [
        "toy-2",
        "toy-2",
        "toy",
    ]
    assert (len(old.bodies), len(new.bodies)) == (1, 2)


def test_a_full_pool_queues_and_then_sheds(bench):
    free = threading.Event()
    engine = bench.engine([chunk("a"), free, ending()])
    client = bench.gateway(
        engine, replicas={"engine-1": {"capacity": 1}}, router={"queue_size": 1, "queue_timeout_s": 60}
    )
    with ThreadPoolExecutor() as pool:
        admitted = [pool.submit(client.chat) for _ in range(2)]
        eventually(lambda: client.metric("inferproof_queued") == 1 and engine.bodies)
        shed = client.chat(stream=True)
        assert (shed.status_code, shed.headers["retry-after"], len(engine.bodies)) == (503, "1", 1)
        free.set()
        assert [each.result().status_code for each in admitted] == [200, 200]
    assert client.metric("inferproof_replica_running") == 0


def test_a_wait_in_the_queue_is_bounded(bench):
    engine = bench.engine([chunk("a"), threading.Event()])
    client = bench.gateway(engine, replicas={"engine-1": {"capacity": 1}}, router={"queue_timeout_s": 0.05})
    held = client.open_chat()
    assert client.chat().json()["error"]["code"] == "overloaded"
    held.close()
