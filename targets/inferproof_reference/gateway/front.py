"""What happens to every request: an id, a key check, an error body on failure, and its timing."""

import asyncio
from collections.abc import Awaitable, Callable

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from inferproof_reference.call import Call, Json
from inferproof_reference.config import Config
from inferproof_reference.gateway.keys import KeyRing
from inferproof_reference.refusals import ApiError, from_exception

Endpoint = Callable[[web.Request, Call], Awaitable[Json | web.StreamResponse]]
Observer = Callable[[web.Request, Call, int], None]

CLIENT_LEFT = 499  # as nginx logs it
PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
SHARED_ROUTES = ("/v1/models", "/v1/models/{name:.+}", "unknown")  # by OpenAI's and Anthropic's clients


class Front:
    def __init__(self, config: Config, keys: KeyRing, observers: list[Observer]) -> None:
        self._keys, self._observers, self._timed = keys, observers, config.server.timing_headers
        self._loopback = config.server.is_loopback
        self._delays_s = {stage: ms / 1000 for stage, ms in config.delays_ms if ms}

    def handler(self, route: str, endpoint: Endpoint) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            call, status = Call(route, self._delays_s), CLIENT_LEFT
            try:
                response = await self._respond(request, call, endpoint)
                status = call.failure.status if call.failure else response.status
                return response
            except ConnectionError:
                raise asyncio.CancelledError from None  # a write found out first that the client has left
            finally:
                for observe in self._observers:
                    asyncio.get_running_loop().call_soon(observe, request, call, status)  # after the reply has left

        return handle

    def _is_local(self, request: web.Request) -> bool:
        """A proxy on this machine makes a loopback address public too."""
        return self._loopback and not any(name in request.headers for name in PROXY_HEADERS)

    async def _respond(self, request: web.Request, call: Call, endpoint: Endpoint) -> web.StreamResponse:
        if call.route in SHARED_ROUTES:
            call.speaks_anthropic = "anthropic-version" in request.headers or request.path.startswith("/v1/messages")
        if call.speaks_anthropic:
            call.headers["request-id"] = call.id
        try:
            await call.clock.delay("gateway")
            if call.route.startswith("/v1/") or (call.route == "/metrics" and not self._is_local(request)):
                call.account = self._keys.authenticate(request.headers)
            result = await endpoint(request, call)
            response = json_response(result) if isinstance(result, dict) else result
        except ConnectionError:
            raise
        except Exception as error:
            refusal = call.failure = from_exception(error)
            response = json_response(call.error_body(refusal), refusal.status)
            response.headers.update(refusal.headers())
        if not response.prepared:
            response.headers.update(call.headers)
            call.clock.lap("gateway")
            if self._timed:
                response.headers["Server-Timing"] = call.clock.server_timing(call.failure)
        return response


def json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, headers={"Content-Type": "application/json"})


async def no_such_route(request: web.Request, call: Call) -> Json:
    """The route of last resort."""
    allowed: set[str] = set()
    for resource in list(request.app.router.resources())[:-1]:
        allowed |= (await resource.resolve(request))[1]
    if allowed:
        call.headers["Allow"] = ", ".join(sorted(allowed))
        raise ApiError(405, f"This route takes {call.headers['Allow']}.", code="method_not_allowed")
    raise ApiError(404, f"Unknown request URL: {request.method} {request.path[:200]!a}.", code="unknown_url")
