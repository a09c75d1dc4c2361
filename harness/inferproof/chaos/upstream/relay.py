"""Passing an engine's reply on, event by event, with a stop at each moment at which a fault can strike.

A call that is held at a moment stays there until the fault is in place, so no fault depends on the engine's pace.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

import aiohttp
import orjson

from inferproof.api.reply import Reply
from inferproof.chaos.moment import Moment
from inferproof.chaos.upstream.attempt import EVENT_STREAM, Attempt

_EVENTS_BEFORE_MID_STREAM = 4
_LINGER_STEP_S = 0.3
_POLL_S = 0.01
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_RELAYED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-request-id")


@dataclass(frozen=True)
class Engine:
    base_url: str
    only_model: str | None = None  # answers under any name in this model's place


@dataclass
class Script:
    """What the upstream does for now. Other threads set the fields and read `held`."""

    hold_at: Moment | None = None
    held: list[Attempt] = field(default_factory=list)
    canned: bool = False  # calls of one form all get the engine's reply to the first, so a burst costs it nothing
    cans: dict[Hashable, tuple[str, bytes]] = field(default_factory=dict)
    canning: asyncio.Lock = field(default_factory=asyncio.Lock)
    fault_hook: Callable[[Attempt, Moment], Awaitable[None]] | None = None
    strikes: Counter[str] = field(default_factory=Counter)  # how often it struck each call
    linger_until: dict[str, float] = field(default_factory=dict)  # by marker: draw the generation out until then


class Relay:
    def __init__(self, attempt: Attempt, script: Script, engine: Engine) -> None:
        self._attempt, self._script, self._engine = attempt, script, engine

    async def run(self, session: aiohttp.ClientSession, url: str, headers: dict[str, str]) -> NoReturn:
        attempt, canned = self._attempt, self._script.canned
        await self._reach(Moment.BEFORE_FIRST_TOKEN)
        request = attempt.request
        if self._engine.only_model and request.json:
            request = request.with_fields(model=self._engine.only_model)
        post = partial(session.post, url, data=request.body, headers=headers, allow_redirects=False)
        try:
            if canned:
                await self._answer_canned(post)
            async with post() as reply:
                relayed = {name: reply.headers[name] for name in _RELAYED_HEADERS if name in reply.headers}
                if reply.status == 200 and reply.content_type == EVENT_STREAM:
                    await self._relay_stream(reply, relayed)
                await self._relay_whole(reply.status, self._renamed(await reply.read()), relayed)
        except aiohttp.ClientConnectionResetError:
            raise  # from writing to a gateway that has left
        except aiohttp.ClientError:
            attempt.hang_up()  # as the engine did

    async def _answer_canned(self, post: Callable[[], AbstractAsyncContextManager[aiohttp.ClientResponse]]) -> NoReturn:
        attempt, cans = self._attempt, self._script.cans
        form = attempt.route, attempt.request.prompt.model, attempt.request.streams, attempt.request.includes_usage
        async with self._script.canning:
            if form not in cans:
                async with post() as reply:
                    answer = reply.content_type, self._renamed(await reply.read())
                if reply.status != 200:
                    await attempt.answer(reply.status, answer[1])
                cans[form] = answer
        content_type, body = cans[form]
        await attempt.begin(200, {"content-type": content_type})
        await attempt.write(body)
        await attempt.finish()

    async def _relay_whole(self, status: int, body: bytes, headers: dict[str, str]) -> NoReturn:
        attempt = self._attempt
        if attempt.response.prepared:  # a stream was begun, and the engine then refused
            attempt.hang_up()
        if status != 200:
            await attempt.answer(status, body, headers)
        await attempt.begin(status, headers | {"content-length": str(len(body))})
        await self._reach(Moment.AFTER_HEADERS)
        await attempt.write(body[: len(body) // 2])
        await self._reach(Moment.MID_STREAM)
        await self._linger(last=True)
        await attempt.write(body[len(body) // 2 :])
        await attempt.finish()

    async def _relay_stream(self, reply: aiohttp.ClientResponse, headers: dict[str, str]) -> NoReturn:
        await self._attempt.begin(200, headers)
        await self._reach(Moment.AFTER_HEADERS)
        with_text, past_middle = 0, False
        async for data in _events(reply):
            said = Reply([(0.0, data)], EVENT_STREAM, 200, self._attempt.route.read)
            if not past_middle and with_text and (with_text >= _EVENTS_BEFORE_MID_STREAM or said.finish_reason):
                past_middle = True
                await self._reach(Moment.MID_STREAM)
            if past_middle:
                await self._linger(last=said.finish_reason is not None)
            with_text += bool(said.token_times_s)
            await self._attempt.write(self._renamed(data))
        await self._attempt.finish()

    async def _reach(self, moment: Moment) -> None:
        attempt, script = self._attempt, self._script
        if script.hold_at is moment and attempt.marker:
            script.held.append(attempt)
            while script.hold_at is moment:
                await asyncio.sleep(_POLL_S)
        if script.fault_hook:
            await script.fault_hook(attempt, moment)

    async def _linger(self, *, last: bool) -> None:
        """Tokens keep coming, since many gateways notice a departed client only when they write to it."""
        step_ends_s = time.monotonic() + _LINGER_STEP_S
        while (now := time.monotonic()) < self._script.linger_until.get(self._attempt.marker, 0):
            if not last and now > step_ends_s:
                return
            await asyncio.sleep(_POLL_S)

    def _renamed(self, data: bytes) -> bytes:
        asked = self._attempt.request.json.get("model")
        if self._engine.only_model is None or not isinstance(asked, str):
            return data
        return data.replace(b'"model":' + orjson.dumps(self._engine.only_model), b'"model":' + orjson.dumps(asked))


async def _events(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    pending = b""
    async for data in reply.content.iter_any():
        *ended, pending = _EVENT_END.split(pending + data)
        for one in ended:
            yield one
    if pending:
        yield pending
