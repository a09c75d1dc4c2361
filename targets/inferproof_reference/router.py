"""Stage 4: a slot on a replica. Each pool has a bounded queue; beyond it, calls are shed with a 503."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from inferproof_reference import config
from inferproof_reference.balancer import Cluster, Deployment, Replica
from inferproof_reference.refusals import ApiError, invalid, unavailable


@dataclass(eq=False, slots=True)
class _Waiter:
    deployment: Deployment
    cluster: Cluster
    tried: list[Replica]
    slot: asyncio.Future[Replica]


def check_pool(deployment: Deployment, *, embedding: bool) -> None:
    if (deployment.settings.pool == "embedding") != embedding:
        offers = "embeddings" if embedding else "text generation"
        message = f"The model {deployment.name!r} does not support {offers}."
        raise invalid(message, "model", "model_not_supported", "router")


class Router:
    def __init__(self, settings: config.Router) -> None:
        self._settings = settings
        self.queues: defaultdict[str, list[_Waiter]] = defaultdict(list)
        self.failovers = 0
        self._turn = 0

    async def acquire(self, deployment: Deployment, cluster: Cluster, tried: list[Replica]) -> Replica:
        """The caller gives the slot back with `release`."""
        if replica := self._take(deployment, cluster, tried):
            return replica
        queue = self.queues[deployment.settings.pool]
        if len(queue) >= self._settings.queue_size:
            raise _overloaded(deployment)
        waiter = _Waiter(deployment, cluster, tried, asyncio.get_running_loop().create_future())
        queue.append(waiter)
        try:
            await asyncio.wait([waiter.slot], timeout=self._settings.queue_timeout_s)
        except asyncio.CancelledError:
            if waiter.slot.done():  # the slot came just as the client left
                self.release(deployment, waiter.slot.result())
            raise
        finally:
            queue.remove(waiter)
        if not waiter.slot.done():
            raise _overloaded(deployment)
        return waiter.slot.result()

    def release(self, deployment: Deployment, replica: Replica) -> None:
        replica.running -= 1
        for waiter in self.queues[deployment.settings.pool]:
            if replica.running >= replica.settings.capacity:
                break
            if not waiter.slot.done() and (free := self._take(waiter.deployment, waiter.cluster, waiter.tried)):
                waiter.slot.set_result(free)

    def _take(self, deployment: Deployment, cluster: Cluster, tried: list[Replica]) -> Replica | None:
        """The least loaded replica of the chosen cluster; if that is full or has failed, of the next nearest."""

        def preference(replica: Replica) -> tuple[bool, int, float, int]:
            load = replica.running / replica.settings.capacity
            return replica.cluster is not cluster, replica.cluster.distance, load, replica.last_chosen

        free = [replica for replica in deployment.candidates(tried) if replica.running < replica.settings.capacity]
        if not free:
            return None
        chosen = min(free, key=preference)
        self._turn += 1
        chosen.running, chosen.last_chosen = chosen.running + 1, self._turn
        return chosen


def _overloaded(deployment: Deployment) -> ApiError:
    return unavailable(
        f"The {deployment.settings.pool} pool is at capacity. Try again shortly.", "overloaded", "router"
    )
