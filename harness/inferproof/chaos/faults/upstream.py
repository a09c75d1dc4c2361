"""Faults above TCP, which the instrumented upstream acts out."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any, Literal

import orjson
from pydantic import Field

from inferproof.chaos.faults.fault import Effect, Fault, Link, Seconds, Strike
from inferproof.chaos.moment import Moment
from inferproof.chaos.upstream import Attempt
from inferproof.chaos.upstream.attempt import EVENT_STREAM

_AT_THE_START = (Moment.BEFORE_CONNECT, Moment.BEFORE_FIRST_TOKEN)
_UNDER_WAY = (Moment.AFTER_HEADERS, Moment.MID_STREAM)
_KEEP_ALIVE_EVERY_S = 0.5


class UpstreamFault(Fault):
    link: Literal["gateway-engine"] = "gateway-engine"
    attempts: int | None = Field(default=None, ge=1, le=1000)  # of each call; the later ones are served

    @property
    def needs_calls_held(self) -> bool:
        return False

    def obstacle(self, link: Link) -> str | None:
        return None if link.upstream else "It needs the instrumented upstream."

    async def happen(self, attempt: Attempt) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def armed(self, link: Link) -> Iterator[Strike]:
        assert link.upstream
        script = link.upstream.script
        due = Moment.BEFORE_FIRST_TOKEN if self.when in _AT_THE_START else self.when

        async def fault_hook(attempt: Attempt, moment: Moment) -> None:
            call = attempt.marker or str(hash(attempt.request.body))
            if moment is due and (self.attempts is None or script.strikes[call] < self.attempts):
                script.strikes[call] += 1
                await self.happen(attempt)

        def strike() -> None:
            script.strikes.clear()
            script.fault_hook = fault_hook

        try:
            yield strike
        finally:
            script.fault_hook = None

    def is_in_place(self, link: Link) -> bool:
        return bool(link.upstream and link.upstream.script.strikes)


def _error(status: int) -> dict[str, Any]:
    kind = "requests" if status == 429 else "server_error" if status >= 500 else "invalid_request_error"
    code = "rate_limit_exceeded" if status == 429 else None
    return {"error": {"message": "A fault that inferproof injected.", "type": kind, "param": None, "code": code}}


class Status(UpstreamFault):
    status: int = Field(ge=400, le=599)
    retry_after_s: int | None = Field(default=None, ge=1, le=120)
    moments = _AT_THE_START

    async def happen(self, attempt: Attempt) -> None:
        headers = {"retry-after": str(self.retry_after_s)} if self.retry_after_s else {}
        await attempt.answer(self.status, orjson.dumps(_error(self.status)), headers)


class HangUp(UpstreamFault):
    """The connection closes, as when an engine crashes."""

    async def happen(self, attempt: Attempt) -> None:
        attempt.hang_up()


class EarlyEnd(UpstreamFault):
    """The stream ends in good order for HTTP, before its finish. An unstreamed reply can only be hung up on."""

    when: Moment = Moment.MID_STREAM
    moments = _UNDER_WAY

    async def happen(self, attempt: Attempt) -> None:
        if not attempt.request.streams:
            attempt.hang_up()
        await attempt.finish()


class ErrorEvent(EarlyEnd):
    """An error event, as vLLM reports a failure after the 200."""

    async def happen(self, attempt: Attempt) -> None:
        if attempt.request.streams:
            await attempt.write(attempt.route.fail_stream(_error(500)["error"]))
        await super().happen(attempt)


class Stall(UpstreamFault):
    """A long prefill, during which a stream carries only keep-alive comments."""

    stall_s: Seconds | None = None  # by default, long enough for the gateway to owe a keep-alive
    effect = Effect.SLOWS
    moments = _AT_THE_START

    @property
    def imposed_s(self) -> float:
        return self.stall_s or 0.0

    async def happen(self, attempt: Attempt) -> None:
        until_s = time.monotonic() + (self.stall_s or 0)
        while (left_s := until_s - time.monotonic()) > 0:
            if attempt.request.streams:
                await attempt.begin(200, {"content-type": EVENT_STREAM})
                await attempt.write(b": keep-alive\n\n")
            await asyncio.sleep(min(left_s, _KEEP_ALIVE_EVERY_S))


class Backlog(UpstreamFault):
    """The upstream takes any number of calls, and answers none until all have come."""

    calls: int = Field(default=120, ge=2, le=1000)  # more than the usual connection pool of 100
    effect = Effect.SLOWS
    moments = _AT_THE_START
