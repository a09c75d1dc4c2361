"""The engine's HTTP application: its routes and metrics."""

import asyncio
import functools
from collections.abc import AsyncIterator

import orjson
from aiohttp import web

from inferproof_reference.engines.serving import model_server
from inferproof_reference.engines.simulated import completions
from inferproof_reference.engines.simulated.embeddings import embeddings
from inferproof_reference.engines.simulated.engine import Engine
from inferproof_reference.engines.simulated.settings import EngineSettings


def application(settings: EngineSettings) -> web.Application:
    engine = Engine(settings)

    async def scheduling(_: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(engine.scheduler.run())
        yield
        task.cancel()

    app = model_server(settings.model, settings.context_window)
    app.cleanup_ctx.append(scheduling)
    for method, path, route in (
        ("POST", "/v1/chat/completions", completions.chat),
        ("POST", "/v1/completions", completions.legacy),
        ("POST", "/v1/embeddings", embeddings),
        ("GET", "/metrics", _metrics),
    ):
        app.router.add_route(method, path, functools.partial(route, engine))
    return app


async def _metrics(engine: Engine, _: web.Request) -> web.Response:
    """Under vLLM's names, so that one dashboard serves both engines."""
    scheduler, totals = engine.scheduler, engine.scheduler.totals
    values = {
        "num_requests_running": len(scheduler.running),
        "num_requests_waiting": len(scheduler.waiting),
        "kv_cache_usage_perc": scheduler.kv_cache_use,
        "num_preemptions_total": totals.preemptions,
        "prompt_tokens_total": totals.prompt_tokens,
        "generation_tokens_total": totals.generation_tokens,
        "prefix_cache_queries_total": totals.prompt_tokens,
        "prefix_cache_hits_total": totals.cached_tokens,
    }
    labels = f'{{engine="0",model_name={orjson.dumps(engine.settings.model).decode()}}}'
    text = "".join(
        f"# TYPE vllm:{name} {'counter' if name.endswith('_total') else 'gauge'}\nvllm:{name}{labels} {float(value)}\n"
        for name, value in values.items()
    )
    return web.Response(text=text, content_type="text/plain")
