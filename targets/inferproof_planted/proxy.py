"""The proxy's request handler: each plant is a layer between the client and the endpoint."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import orjson
from aiohttp import web

from inferproof_planted.call import Call
from inferproof_planted.events import Cut, parse_object
from inferproof_planted.facts import Facts
from inferproof_planted.hooks import Around, Plant
from inferproof_planted.reply import Reply, messages_error
from inferproof_planted.routes import CHAT, LEGACY, MESSAGES, is_under
from inferproof_planted.translation import as_chat, from_chat
from inferproof_planted.upstream import Upstream

MAX_BODY_BYTES = 256 << 20


@dataclasses.dataclass(eq=False)
class _Layer:
    plant: Plant
    state: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def covers(self, path: str) -> bool:
        return self.plant.routes is None or any(is_under(path, route) for route in self.plant.routes)

    async def run(self, onward: Around, call: Call) -> Reply:
        return await self.plant.handle(dataclasses.replace(call, onward=onward, state=self.state, notes={}))


class Proxy:
    """`plants` are listed from the endpoint outwards. An exception in a hook is added to `crashes`."""

    def __init__(self, upstream: Upstream, plants: Sequence[Plant], facts: Facts, crashes: list[Exception]) -> None:
        self._upstream, self._facts, self._crashes = upstream, facts, crashes
        self._layers = [_Layer(plant) for plant in plants]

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
                onward=functools.partial(self._dispatch, functools.partial(self._upstream.send, opened)),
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

    async def _dispatch(self, endpoint: Around, call: Call) -> Reply:
        layers = [layer for layer in self._layers if layer.covers(call.route)]
        translated = [layer for layer in layers if layer.plant.speaks_chat and call.route not in (CHAT, LEGACY)]
        onward: Around = functools.partial(_shape_errors, endpoint)
        if translated:
            onward = functools.partial(_through_chat, translated, onward)
        return await _stack([layer for layer in layers if layer not in translated], onward)(call)


def _stack(layers: list[_Layer], onward: Around) -> Around:
    for layer in layers:
        onward = functools.partial(_shape_errors, functools.partial(layer.run, onward))
    return onward


async def _shape_errors(answer: Around, call: Call) -> Reply:
    reply = await answer(call)
    if reply.needs_route_shape and reply.error and is_under(call.route, MESSAGES):
        reply.body, reply.needs_route_shape = messages_error(reply.error, reply.status), False
    return reply


async def _through_chat(layers: list[_Layer], endpoint: Around, call: Call) -> Reply:
    translated = as_chat(call)
    if translated is None:
        return await endpoint(call)
    chat, translation = translated
    own: list[Reply] = []

    async def innermost(edited: Call) -> Reply:
        untouched = orjson.dumps(edited.body) == chat.raw and edited.headers == chat.headers
        if not untouched or any(layer.plant.reads_reply for layer in layers):
            return await endpoint(edited)
        own.append(await endpoint(call))  # nothing to translate: the route answers for itself
        return own[0]

    reply = await dataclasses.replace(chat, onward=_stack(layers, innermost)).forward()
    reply.needs_route_shape = False
    return reply if own else from_chat(reply, translation)


async def _send(request: web.BaseRequest, reply: Reply) -> web.StreamResponse:
    if reply.events is None and not reply.recoders:
        return web.Response(status=reply.status, headers=reply.headers, body=await anext(reply.pieces()))
    response = web.StreamResponse(status=reply.status, headers=reply.headers)
    await response.prepare(request)
    async for piece in reply.pieces():
        await response.write(piece)
    await response.write_eof()
    return response
