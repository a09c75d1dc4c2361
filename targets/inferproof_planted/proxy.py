"""The proxy's request handler: each plant is a layer between the client and the endpoint."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from aiohttp import web

from inferproof_planted.call import Call
from inferproof_planted.events import Cut, parse_object
from inferproof_planted.facts import Facts
from inferproof_planted.hooks import Around, Plant
from inferproof_planted.reply import Reply
from inferproof_planted.upstream import Upstream

MAX_BODY_BYTES = 256 << 20


class Proxy:
    """`plants` are listed from the endpoint outwards. An exception in a hook is added to `crashes`."""

    def __init__(self, upstream: Upstream, plants: Sequence[Plant], facts: Facts, crashes: list[Exception]) -> None:
        self._upstream, self._facts, self._crashes = upstream, facts, crashes
        self._layers: list[tuple[Plant, dict[Any, Any]]] = [(plant, {}) for plant in plants]

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            raw = await request.clone(client_max_size=MAX_BODY_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            return await _send(request, Reply.refusal(413, f"The body is larger than {MAX_BODY_BYTES:,} bytes."))
        with contextlib.ExitStack() as opened:
            call = Call(
                method=request.method,
                route=self._upstream.route_of(request.rel_url.raw_path),
                query=request.rel_url.raw_query_string,
                headers=request.headers.copy(),
                body=parse_object(raw) or {},
                raw=raw,
                facts=self._facts,
                onward=self._layered(functools.partial(self._upstream.send, opened)),
            )
            try:
                return await _send(request, await call.forward())
            except (Cut, ConnectionError):
                pass
            except Exception as crash:
                self._crashes.append(crash)
        if request.transport is not None:
            request.transport.close()
        return web.Response()  # never sent: the connection is closing

    def _layered(self, onward: Around) -> Around:
        for plant, state in self._layers:
            onward = functools.partial(_through, plant, state, onward)
        return onward


async def _through(plant: Plant, state: dict[Any, Any], onward: Around, call: Call) -> Reply:
    if plant.routes is not None and not any(f"{call.route}/".startswith(f"{route}/") for route in plant.routes):
        return await onward(call)
    return await plant.handle(dataclasses.replace(call, onward=onward, state=state, notes={}))


async def _send(request: web.BaseRequest, reply: Reply) -> web.StreamResponse:
    if reply.events is None and not reply.recoders:
        return web.Response(status=reply.status, headers=reply.headers, body=await anext(reply.pieces()))
    response = web.StreamResponse(status=reply.status, headers=reply.headers)
    await response.prepare(request)
    async for piece in reply.pieces():
        await response.write(piece)
    await response.write_eof()
    return response
