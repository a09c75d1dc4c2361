"""Getting work done on a replica: a slot from the router, and another replica if that one fails."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import aiohttp

from inferproof_reference import config
from inferproof_reference.balancer import Cluster, Deployment, Replica
from inferproof_reference.call import Call
from inferproof_reference.refusals import ApiError
from inferproof_reference.router import Router
from inferproof_reference.upstream.client import EngineCall
from inferproof_reference.upstream.errors import EngineDown

Result = TypeVar("Result")


@dataclass(slots=True)
class Dispatch:
    """One call's way to the engines."""

    call: Call
    deployment: Deployment
    cluster: Cluster
    router: Router
    session: aiohttp.ClientSession
    timeouts: config.Upstream
    prompt_param: str

    async def run(
        self, work: Callable[[Replica, EngineCall], Awaitable[Result]], can_restart: Callable[[], bool] = lambda: True
    ) -> Result:
        """Each replica gets one try. `can_restart` turns false once the client has seen a part of the work."""
        clock, tried = self.call.clock, list[Replica]()
        await clock.delay("router")
        while True:
            try:
                replica = await self.router.acquire(self.deployment, self.cluster, tried)
            finally:
                clock.lap("router")
            engine = EngineCall(self.session, self.timeouts, self.prompt_param)
            try:
                await clock.delay("prefill")
                async with engine:
                    result = await work(replica, engine)
            except ApiError as error:
                if error.stage:  # not the engine's failure, so another replica would not mend it
                    raise
                error.stage = engine.stage
                clock.lap(engine.stage)
                if isinstance(error, EngineDown):
                    replica.mark(healthy=False)
                tried.append(replica)
                if not (error.retryable and can_restart() and self.deployment.candidates(tried)):
                    raise
                self.router.failovers += 1
            else:
                replica.mark(healthy=True)
                return result
            finally:
                self.router.release(self.deployment, replica)
