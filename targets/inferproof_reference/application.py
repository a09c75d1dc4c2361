"""Putting the stages and the routes together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from aiohttp import web

from inferproof_base.errors import SetupError
from inferproof_reference.balancer import Balancer
from inferproof_reference.billing.database import Database
from inferproof_reference.billing.ledger import Ledger
from inferproof_reference.billing.meter import Meter
from inferproof_reference.call import Charge
from inferproof_reference.config import Config, Tracing
from inferproof_reference.gateway.front import Front, Observer, no_such_route
from inferproof_reference.gateway.keys import KeyRing
from inferproof_reference.gateway.limits import Limiter, LocalLimiter
from inferproof_reference.metrics import Metrics, PipelineState
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.postprocess.classifiers import open_classifier
from inferproof_reference.routes.batch_runner import BatchRunner
from inferproof_reference.routes.table import route_table
from inferproof_reference.upstream.client import open_session


@contextlib.asynccontextmanager
async def open_application(config: Config) -> AsyncIterator[web.Application]:
    keys, balancer, metrics = KeyRing(config.keys), Balancer(config), Metrics(config.server.timing_headers)
    async with contextlib.AsyncExitStack() as stack:
        database = stack.enter_context(contextlib.closing(Database(config.billing.ledger)))
        ledger = Ledger(database)
        stack.push_async_callback(ledger.flush)
        limiter = _limiter(config)
        stack.push_async_callback(limiter.close)
        session = await stack.enter_async_context(open_session(config.upstream))

        def record(charge: Charge) -> None:
            ledger.record(charge)
            asyncio.get_running_loop().call_soon(metrics.count_tokens, charge)  # after the reply has left

        classifier = open_classifier(config.moderation, session)
        pipeline = Pipeline(config, balancer, session, classifier, Meter(limiter, record))
        metrics.registry.register(PipelineState(pipeline))
        runner = BatchRunner(pipeline, database)
        observers: list[Observer] = [metrics.count_request]
        if config.tracing:
            observers.append(_start_tracing(config.tracing, stack))
        for chore in (
            ledger.flush_every(config.billing.flush_interval_s),
            balancer.watch_health(session),
            runner.run(),
        ):
            await stack.enter_async_context(_in_background(chore))

        front = Front(config, keys, observers)
        application = web.Application(client_max_size=config.server.max_body_bytes + 1)
        for method, path, endpoint in route_table(pipeline, database, ledger, runner, metrics):
            application.router.add_route(method, path, front.handler(path, endpoint))
        application.router.add_route("*", "/{path:(?s:.*)}", front.handler("unknown", no_such_route))
        yield application


def _limiter(config: Config) -> Limiter:
    if config.limiter.redis_url is None:
        return LocalLimiter()
    from inferproof_reference.gateway.redis_limits import RedisLimiter  # redis is slow to import

    return RedisLimiter(config.limiter.redis_url, config.limiter)


def _start_tracing(settings: Tracing, stack: contextlib.AsyncExitStack) -> Observer:
    try:
        from inferproof_reference.tracing import Tracer
    except ImportError:
        raise SetupError("[tracing] needs OpenTelemetry.", fix="Install the 'tracing' extra.") from None
    return stack.enter_context(contextlib.closing(Tracer(settings))).trace_request


@contextlib.asynccontextmanager
async def _in_background(chore: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(chore)
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
