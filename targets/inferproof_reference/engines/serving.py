"""What our own engines share as HTTP servers: JSON bodies, errors in the API's shape, models and health."""

import asyncio
import time
import uuid
from typing import Any

import orjson
import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler

from inferproof_reference.refusals import ApiError, invalid

MAX_BODY_BYTES = 64 << 20


def model_server(model: str, context_window: int) -> web.Application:
    """An application that lists one model. The engine adds the routes that do the work."""
    card = {
        "id": model,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "inferproof",
        "max_model_len": context_window,
    }

    async def models(_: web.Request) -> web.Response:
        return json_response({"object": "list", "data": [card]})

    async def one_model(request: web.Request) -> web.Response:
        _check_model(request.match_info["name"], model)
        return json_response(card)

    async def health(_: web.Request) -> web.Response:
        return json_response({"status": "ok"})

    app = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(_add_request_id)
    app.router.add_get("/v1/models", models)
    app.router.add_get("/v1/models/{name:.+}", one_model)
    app.router.add_get("/health", health)
    return app


def serve(app: web.Application, port: int) -> None:
    web.run_app(
        app,
        host="127.0.0.1",
        port=port,
        backlog=4096,
        handler_cancellation=True,
        shutdown_timeout=0.1,
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )


async def read_request(request: web.Request, model: str) -> dict[str, Any]:
    """The body of a request for this model."""
    try:
        body = orjson.loads(await request.read())
    except orjson.JSONDecodeError as error:
        raise invalid(f"The body is not valid JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise invalid("The body must be a JSON object.", code="invalid_json")
    if body.get("model") is None:
        raise invalid("'model' is required.", "model", code="missing_required_parameter")
    if not isinstance(body["model"], str):
        raise invalid("'model' must be a string.", "model", code="invalid_type")
    _check_model(body["model"], model)
    return body


def check_fits(window: int, prompt_tokens: int, output_tokens: int, param: str) -> None:
    if prompt_tokens + output_tokens > window:
        raise invalid(
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{prompt_tokens + output_tokens} tokens ({prompt_tokens} in the {param}, {output_tokens} for the output).",
            param,
            code="context_length_exceeded",
        )


def json_response(body: dict[str, Any], status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def _check_model(name: str, model: str) -> None:
    if name != model:
        raise ApiError(404, f"The model {name[:200]!r} does not exist.", param="model", code="model_not_found")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        refusal = error
    except RecursionError:
        refusal = invalid("The request nests too deeply.")
    except web.HTTPError as error:
        refusal = ApiError(error.status, f"{error.reason}: {request.method} {request.raw_path[:200]!a}.")
    except ConnectionResetError:
        raise asyncio.CancelledError from None  # the client left in mid-stream
    return json_response(refusal.body(), refusal.status)


async def _add_request_id(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["x-request-id"] = f"req_{uuid.uuid4().hex}"
