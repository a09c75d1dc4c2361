"""GET /v1/models"""

import time

from aiohttp import web

from inferproof_reference.balancer import Balancer, Deployment
from inferproof_reference.call import Call, Json


class Models:
    def __init__(self, balancer: Balancer) -> None:
        self._balancer, self._created = balancer, int(time.time())

    async def listing(self, request: web.Request, call: Call) -> Json:
        return {"object": "list", "data": [self._card(*named) for named in self._balancer.deployments.items()]}

    async def retrieve(self, request: web.Request, call: Call) -> Json:
        name = request.match_info["name"]
        return self._card(name, self._balancer.find(name))

    def _card(self, name: str, deployment: Deployment) -> Json:
        simulated = any(replica.settings.kind == "simulated" for replica in deployment.replicas)
        owner = "inferproof-simulated" if simulated else "inferproof"  # so that a report on it can say so
        card = {"id": name, "object": "model", "created": self._created, "owned_by": owner}
        return card | {"version": deployment.name, "context_window": deployment.settings.context_window}
