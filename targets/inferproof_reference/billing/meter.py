"""The meter: it starts when a call is admitted, and however the call ends, it settles the quota and charges once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from inferproof_reference.billing.charges import charge_for
from inferproof_reference.call import Account, Call, Charge, Outcome, Usage
from inferproof_reference.config import Prices
from inferproof_reference.gateway.limits import Limiter, admit, show_quota
from inferproof_reference.refusals import ApiError


@dataclass(slots=True)
class Reading:
    """Filled in by the work that is being metered."""

    usage: Callable[[], Usage] = Usage
    blocked: bool = False


class Meter:
    def __init__(self, limiter: Limiter, record: Callable[[Charge], None]) -> None:
        self._limiter, self._record = limiter, record

    @contextlib.asynccontextmanager
    async def running(self, call: Call, prices: Prices, estimate: int) -> AsyncIterator[Reading]:
        limited = call.account.limits.is_limited
        if limited:
            await self._admit(call, estimate)
        reading = Reading()
        outcome: Outcome = "failed"
        try:
            yield reading
            await call.clock.delay("billing")
            outcome = "blocked" if reading.blocked else "completed"
        except (asyncio.CancelledError, ConnectionError):
            outcome = "abandoned"
            raise
        except ApiError as error:
            call.clock.lap(error.stage or "gateway")
            outcome = "blocked" if error.code == "content_filter" else "failed"
            raise
        finally:
            usage = call.usage = reading.usage()
            call.charge = charge_for(call, usage, prices, outcome)
            self._record(call.charge)
            if limited:
                served = outcome in ("completed", "abandoned") or usage.completion
                await self._settle(call, usage.total if served else None)
            call.clock.lap("billing")

    async def counting(self, call: Call, count: Callable[[], Awaitable[int]]) -> int:
        """Counting is free. It has the key's limits in a window of its own, so it takes nothing from generation."""
        if not call.account.limits.is_limited:
            return await count()
        call.account = Account(f"{call.account.name}:count_tokens", call.account.limits)  # no key's name has a colon
        await self._admit(call, 0)
        tokens = None
        try:
            tokens = await count()
            return tokens
        finally:
            await self._settle(call, tokens)

    async def _admit(self, call: Call, estimate: int) -> None:
        try:
            await admit(self._limiter, call, estimate)
        except asyncio.CancelledError:  # Redis may have made the reservation already
            await self._settle(call, None)
            raise
        finally:
            call.clock.lap("gateway")

    async def _settle(self, call: Call, tokens: int | None) -> None:
        quota = await self._limiter.settle(call.account, call.id, tokens)
        if quota and tokens is None:  # the headers must not count a call that was taken back
            show_quota(call, quota)
