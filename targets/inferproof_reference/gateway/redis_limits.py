"""The same limits, shared by several gateway replicas. Each step is one Lua script, timed by Redis's own clock."""

import asyncio
import contextlib
import logging
import time
from importlib import resources
from typing import Any

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from inferproof_reference import config
from inferproof_reference.call import Account
from inferproof_reference.credentials import secret
from inferproof_reference.gateway.limits import CONCURRENCY_WAIT_S, Limit, LocalLimiter, Quota
from inferproof_reference.refusals import unavailable

log = logging.getLogger(__name__)

# After a failure Redis is left alone for this long, so that not every call waits out the timeout.
REST_S = 0.5
REFUSALS: tuple[Limit | None, ...] = (None, "requests", "tokens", "concurrency")


class RedisDown(Exception):
    pass


class RedisLimiter:
    def __init__(self, url: str, settings: config.Limiter) -> None:
        variable = settings.redis_password_env
        pool = redis.BlockingConnectionPool.from_url(
            url,
            password=secret(variable, "limiter.redis_password_env") if variable else None,
            max_connections=32,
            retry=Retry(NoBackoff(), 1),  # for a connection that went stale; every step can safely run twice
        )
        self._redis = redis.Redis.from_pool(pool)
        self._script = self._redis.register_script((resources.files(__package__) / "limits.lua").read_text())
        self._settings = settings
        self._fallback = LocalLimiter()
        self._leases: dict[str, Account] = {}
        self._resting_until = 0.0
        self._renewal = asyncio.create_task(self._renew_leases())

    async def reserve(self, account: Account, call_id: str, tokens: int) -> Quota:
        try:
            quota = await self._step("reserve", account, call_id, tokens)
        except RedisDown:
            if self._settings.when_redis_is_down == "local":
                return await self._fallback.reserve(account, call_id, tokens)
            message = "The rate limiter cannot be reached. Try again shortly."
            raise unavailable(message, "limiter_unavailable", "gateway") from None
        if quota.refused_by is None and account.limits.concurrency:
            self._leases[call_id] = account
        return quota

    async def settle(self, account: Account, call_id: str, tokens: int | None) -> Quota | None:
        self._leases.pop(call_id, None)
        await self._fallback.settle(account, call_id, tokens)
        step = self._step("refund" if tokens is None else "settle", account, call_id, tokens or 0)
        try:
            return await asyncio.shield(step)  # a client that leaves now must still free its slot
        except RedisDown:
            return None  # the estimate stands until the window passes, and the slot until its lease ends

    async def close(self) -> None:
        self._renewal.cancel()
        await self._redis.aclose()

    async def _renew_leases(self) -> None:
        """A slot is a lease, so that the slots of a replica that was killed come back by themselves."""
        while True:
            await asyncio.sleep(self._settings.lease_s / 3)
            with contextlib.suppress(RedisDown):
                for call_id, account in list(self._leases.items()):
                    await self._step("renew", account, call_id, 0)

    async def _step(self, step: str, account: Account, call_id: str, tokens: int) -> Quota:
        if time.monotonic() < self._resting_until:
            raise RedisDown
        limits = account.limits
        keys = [f"inferproof:v1:{{{account.name}}}:{part}" for part in ("expiry", "tokens", "leases")]
        arguments: list[Any] = [step, call_id, tokens, limits.requests or 0, limits.tokens or 0]
        arguments += [limits.concurrency or 0, round(limits.window_s * 1000), round(self._settings.lease_s * 1000)]
        try:
            async with asyncio.timeout(self._settings.timeout_s):
                requests, used, reset_ms, refusal, wait_ms = await self._script(keys, arguments)
        except (redis.RedisError, OSError) as error:
            log.warning("Redis did not answer (%s).", type(error).__name__)
            self._resting_until = time.monotonic() + REST_S
            raise RedisDown from error
        wait_s = CONCURRENCY_WAIT_S if REFUSALS[refusal] == "concurrency" else wait_ms / 1000
        return Quota(requests, used, reset_ms / 1000, REFUSALS[refusal], wait_s)
