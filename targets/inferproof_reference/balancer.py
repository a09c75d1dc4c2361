"""Stage 2: which cluster takes a call. The nearest healthy region comes first, then the fewest connections."""

import asyncio
import logging
from dataclasses import dataclass, field

import aiohttp

from inferproof_base.errors import ConfigError
from inferproof_reference import config
from inferproof_reference.credentials import bearer
from inferproof_reference.refusals import ApiError
from inferproof_reference.tokenizer import Counter, load_counter

log = logging.getLogger(__name__)

# An engine that is busy decoding may be slow to answer, however often it is asked.
MIN_HEALTH_TIMEOUT_S = 2.0


@dataclass(eq=False, slots=True)
class Cluster:
    name: str
    distance: int
    connections: int = 0
    last_chosen: int = 0


@dataclass(eq=False, slots=True)
class Replica:
    name: str
    settings: config.Replica
    cluster: Cluster
    headers: dict[str, str] = field(repr=False)
    healthy: bool = True
    running: int = 0
    last_chosen: int = 0

    def mark(self, healthy: bool) -> None:
        if healthy != self.healthy:
            log.warning("Replica %s is %s.", self.name, "healthy again" if healthy else "unhealthy")
        self.healthy = healthy


@dataclass(eq=False, slots=True)
class Deployment:
    """One version of a model and the replicas that serve it."""

    name: str
    settings: config.Model
    counter: Counter
    replicas: list[Replica]

    def candidates(self, tried: list[Replica]) -> list[Replica]:
        """When none is healthy all are worth a try: one may have come back since its last check."""
        untried = [replica for replica in self.replicas if replica not in tried]
        return [replica for replica in untried if replica.healthy] or untried


class Balancer:
    def __init__(self, settings: config.Config) -> None:
        regions = settings.balancer.regions or [cluster.region for cluster in settings.clusters.values()]
        clusters = {"local": Cluster("local", 0)}
        clusters |= {name: Cluster(name, regions.index(cluster.region)) for name, cluster in settings.clusters.items()}
        self.replicas = [
            Replica(name, spec, clusters[spec.cluster], bearer(spec.api_key_env, f"replicas.{name}.api_key_env"))
            for name, spec in settings.replicas.items()
        ]
        self.deployments: dict[str, Deployment] = {}  # by version and by alias
        for name, model in settings.models.items():
            replicas = [replica for replica in self.replicas if replica.settings.model == name]
            if not replicas:
                raise ConfigError(f"No replica serves models.{name}.", fix="Add one under [replicas], or remove it.")
            deployment = Deployment(name, model, load_counter(model.tokenizer), replicas)
            self.deployments |= dict.fromkeys([name, *model.aliases], deployment)
        self._interval_s = settings.balancer.health_interval_s
        self._turn = 0

    def find(self, model: str) -> Deployment:
        if model not in self.deployments:
            message = f"The model {model[:200]!r} does not exist. GET /v1/models lists the models."
            raise ApiError(404, message, code="model_not_found", param="model", stage="balancer")
        return self.deployments[model]

    def connect(self, deployment: Deployment) -> Cluster:
        """The caller gives the connection back with `disconnect`."""
        clusters = [replica.cluster for replica in deployment.candidates([])]
        chosen = min(clusters, key=lambda cluster: (cluster.distance, cluster.connections, cluster.last_chosen))
        self._turn += 1
        chosen.connections, chosen.last_chosen = chosen.connections + 1, self._turn
        return chosen

    def disconnect(self, cluster: Cluster) -> None:
        cluster.connections -= 1

    async def watch_health(self, session: aiohttp.ClientSession) -> None:
        await asyncio.gather(*(self._watch(replica, session) for replica in self.replicas))

    async def _watch(self, replica: Replica, session: aiohttp.ClientSession) -> None:
        timeout = aiohttp.ClientTimeout(total=max(self._interval_s, MIN_HEALTH_TIMEOUT_S))
        url = f"{replica.settings.url}/models"
        while True:
            await asyncio.sleep(self._interval_s)
            try:
                async with session.get(url, headers=replica.headers, timeout=timeout, allow_redirects=False) as reply:
                    async for _ in reply.content.iter_any():  # read to the end, so the connection can be used again
                        pass
                    replica.mark(healthy=reply.status < 500)
            except (aiohttp.ClientError, OSError):
                replica.mark(healthy=False)
