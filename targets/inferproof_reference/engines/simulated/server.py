"""The engine's HTTP application: routes, errors, models, health and metrics."""

import asyncio
import functools
import uuid
from collections.abc import AsyncIterator

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from inferproof_reference.engines.simulated import completions
from inferproof_reference.engines.simulated.embeddings import embeddings
from inferproof_reference.engines.simulated.engine import Engine, json_response
from inferproof_reference.engines.simulated.parameters import Json
from inferproof_reference.engines.simulated.refusal import Refusal
from inferproof_reference.engines.simulated.settings import EngineSettings

MAX_BODY_BYTES = 64 << 20


def application(settings: EngineSettings) -> web.Application:
    engine = Engine(settings)

    async def scheduling(_: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(engine.scheduler.run())
        yield
        task.cancel()

    app = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_BODY_BYTES)
    app.cleanup_ctx.append(scheduling)
    app.on_response_prepare.append(_add_request_id)
    for method, path, route in (
        ("POST", "/v1/chat/completions", completions.chat),
        ("POST", "/v1/completions", completions.legacy),
        ("POST", "/v1/embeddings", embeddings),
        ("GET", "/v1/models", _models),
        ("GET", "/v1/models/{name:.+}", _model),
        ("GET", "/health", _health),
        ("GET", "/metrics", _metrics),
    ):
        app.router.add_route(method, path, functools.partial(route, engine))
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except RecursionError:
        refusal = Refusal("The request nests too deeply.")
    except web.HTTPError as error:
        refusal = Refusal(f"{error.reason}: {request.method} {request.raw_path[:200]!a}.", status=error.status)
    except ConnectionResetError:
        raise asyncio.CancelledError from None  # the client left in mid-stream
    return json_response(refusal.body, refusal.status)


async def _add_request_id(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["x-request-id"] = f"req_{uuid.uuid4().hex}"


def _model_card(engine: Engine) -> Json:
    return {
        "id": engine.settings.model,
        "object": "model",
        "created": engine.started,
        "owned_by": "inferproof",
        "max_model_len": engine.settings.context_window,
    }


async def _models(engine: Engine, _: web.Request) -> web.Response:
    return json_response({"object": "list", "data": [_model_card(engine)]})


async def _model(engine: Engine, request: web.Request) -> web.Response:
    engine.check_model(request.match_info["name"])
    return json_response(_model_card(engine))


async def _health(_: Engine, __: web.Request) -> web.Response:
    return json_response({"status": "ok"})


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
