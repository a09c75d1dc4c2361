"""The upstream's HTTP server, on a thread of its own. It takes any key, and every route under any path prefix."""

import asyncio
import contextlib
import functools
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future

import aiohttp
import orjson
from aiohttp import web

from inferproof.api.exchange import Ending
from inferproof.api.routes import route_at
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.upstream.attempt import Attempt, AttemptEnded
from inferproof.chaos.upstream.relay import Engine, Relay, Script

_MAX_BODY_BYTES = 16 << 20
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_SHORTEST_KEY = 8  # below it, a placeholder such as "none"


class Upstream:
    """Each replica is one more address of the same engine."""

    def __init__(self, engine: Engine, addresses: list[Address]) -> None:
        self.engine, self.addresses = engine, addresses
        self.script = Script()
        self.attempts: list[Attempt] = []
        self.listed_model: str | None = None  # shown in /models in place of the engine's only model
        self.other_posts: set[str] = set()
        self.on_key: Callable[[str], None] = lambda key: None
        self._by_marker: dict[str, list[Attempt]] = {}

    def attempts_for(self, marker: str) -> list[Attempt]:
        return list(self._by_marker.get(marker, ()))

    async def handle(
        self, session: aiohttp.ClientSession, replica: int, request: web.BaseRequest
    ) -> web.StreamResponse:
        try:
            body = await request.clone(client_max_size=_MAX_BODY_BYTES).read()
        except (ConnectionError, aiohttp.ClientError):
            raise asyncio.CancelledError from None  # the request was cut
        headers = {name: request.headers[name] for name in (*_KEY_HEADERS, "x-request-id") if name in request.headers}
        for name in _KEY_HEADERS:
            if len(key := headers.get(name, "").rpartition(" ")[2]) >= _SHORTEST_KEY:
                self.on_key(key)
        headers |= {"content-type": "application/json", "accept-encoding": "identity"}
        route = route_at(request.path)
        if request.method != "POST" or route is None:
            return await self._pass_on(session, request, body, headers)
        attempt = Attempt(request, route, body, replica)
        headers |= dict(route.headers)
        self.attempts.append(attempt)
        self._by_marker.setdefault(attempt.marker, []).append(attempt)
        try:
            await Relay(attempt, self.script, self.engine).run(session, self.engine.base_url + route.path, headers)
        except (AttemptEnded, ConnectionError):
            return attempt.response
        finally:
            attempt.end(Ending.LEFT)

    async def _pass_on(
        self, session: aiohttp.ClientSession, request: web.BaseRequest, body: bytes, headers: dict[str, str]
    ) -> web.Response:
        """Health checks, the list of models and the like."""
        if request.method == "POST":
            self.other_posts.add(request.path)
        _, versioned, route = request.rel_url.raw_path.rpartition("/v1/")
        below_base = versioned or route.endswith("/models")
        base = self.engine.base_url
        url = f"{base}/{route.lstrip('/')}" if below_base else base.removesuffix("/v1") + route
        try:
            async with session.request(request.method, url, data=body, headers=headers, allow_redirects=False) as reply:
                answer = await reply.read()
        except aiohttp.ClientError:
            return web.json_response({"error": {"message": "The engine is down.", "type": "server_error"}}, status=502)
        if self.engine.only_model and self.listed_model:
            answer = answer.replace(orjson.dumps(self.engine.only_model), orjson.dumps(self.listed_model))
        return web.Response(status=reply.status, body=answer, content_type=reply.content_type)


@contextlib.contextmanager
def start_upstream(engine: Engine, replicas: int = 1) -> Iterator[Upstream]:
    stop: Future[None] = Future()
    quiet = logging.Logger("upstream", logging.CRITICAL)  # broken connections are what it is for

    async def serve() -> None:
        # No connection is used twice, so none is stale after the engine's restart.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        timeout = aiohttp.ClientTimeout(sock_connect=10)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
            runners = []
            for replica, listener in enumerate(listeners):
                handler = functools.partial(upstream.handle, session, replica)
                server = web.Server(handler, handler_cancellation=True, access_log=None, logger=quiet)
                runners.append(web.ServerRunner(server, shutdown_timeout=0.01))
                await runners[-1].setup()
                await web.SockSite(runners[-1], listener, backlog=1024).start()
            await asyncio.wrap_future(stop)
            for runner in runners:
                await runner.cleanup()

    with contextlib.ExitStack() as opened:
        listeners = [opened.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(replicas)]
        upstream = Upstream(engine, [Address(*listener.getsockname()) for listener in listeners])
        thread = threading.Thread(target=lambda: asyncio.run(serve()), name="upstream", daemon=True)
        thread.start()
        try:
            yield upstream
        finally:
            stop.set_result(None)
            thread.join()
