"""GET /v1/models"""

import time

from aiohttp import web

from inferproof_reference.balancer import Balancer, Deployment
from inferproof_reference.call import Call, Json
from inferproof_reference.routes.paging import page


class Models:
    def __init__(self, balancer: Balancer) -> None:
        self._balancer, self._created = balancer, int(time.time())

    async def listing(self, request: web.Request, call: Call) -> Json:
        cards = [self._card(call, *named) for named in self._balancer.deployments.items()]
        return page(cards, len(cards)) if call.speaks_anthropic else {"object": "list", "data": cards}

    async def retrieve(self, request: web.Request, call: Call) -> Json:
        name = request.match_info["name"]
        return self._card(call, name, self._balancer.find(name))

    def _card(self, call: Call, name: str, deployment: Deployment) -> Json:
        simulated = any(replica.settings.kind == "simulated" for replica in deployment.replicas)
        owner = "inferproof-simulated" if simulated else "inferproof"  # so that a report on it can say so
        card = {"id": name, "object": "model", "created": self._created, "owned_by": owner, "version": deployment.name}
        window = deployment.settings.context_window
        if window:
            card["context_window"] = window
        if call.speaks_anthropic:
            card |= {"type": "model", "display_name": name, "lifecycle": "active", "max_input_tokens": window}
            card["created_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._created))
        return card
