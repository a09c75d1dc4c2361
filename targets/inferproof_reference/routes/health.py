"""GET /health"""

from aiohttp import web

from inferproof_reference.balancer import Balancer
from inferproof_reference.call import Call, Json
from inferproof_reference.refusals import unavailable


async def health(balancer: Balancer, request: web.Request, call: Call) -> Json:
    """Healthy while any replica is, so that one model's outage does not take the gateway out of service."""
    replicas = {replica.name: replica.healthy for replica in balancer.replicas}
    if not any(replicas.values()):
        raise unavailable("No engine replica is healthy.", "engine_unavailable", "balancer")
    return {"status": "ok" if all(replicas.values()) else "degraded", "replicas": replicas}
