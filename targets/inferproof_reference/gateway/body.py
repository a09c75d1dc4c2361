"""Reading a request's JSON within limits on its size, depth and time."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import orjson
from aiohttp import web

from inferproof_reference.call import Json
from inferproof_reference.config import Server
from inferproof_reference.refusals import ApiError, invalid

Parsed = TypeVar("Parsed")

# A larger body, or one with a picture to decode, is checked in a thread, so that other streams keep flowing.
INLINE_BYTES = 64 << 10


async def read_json(request: web.Request, limits: Server, parse: Callable[[Json], Parsed]) -> Parsed:
    data = await _read(request, limits)
    if len(data) <= INLINE_BYTES and b"base64" not in data:
        return parse(decode(data, limits.max_nesting))
    return await asyncio.to_thread(lambda: parse(decode(data, limits.max_nesting)))


def too_large(limit: int) -> ApiError:
    return ApiError(413, f"The request is larger than the limit of {limit:,} bytes.", code="request_too_large")


def too_slow(limit_s: float) -> ApiError:
    return ApiError(408, f"The request did not arrive within {limit_s:g} s.", code="request_timeout")


async def _read(request: web.Request, limits: Server) -> bytes:
    if (request.content_length or 0) > limits.max_body_bytes:
        raise too_large(limits.max_body_bytes)
    try:
        if request.content.is_eof():  # the usual case needs no timer
            return await request.read()
        async with asyncio.timeout(limits.client_timeout_s):
            return await request.read()
    except TimeoutError:
        raise too_slow(limits.client_timeout_s) from None
    except web.HTTPRequestEntityTooLarge:
        raise too_large(limits.max_body_bytes) from None
    except web.RequestPayloadError:
        raise invalid("The request's body is not encoded as its headers say.", code="invalid_body") from None


def decode(data: bytes, max_nesting: int) -> Json:
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise invalid(f"The body is not valid JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise invalid("The body must be a JSON object.", code="invalid_json")
    if data.count(b"{") + data.count(b"[") > max_nesting and _nests_deeper(body, max_nesting):
        raise invalid(f"The body nests deeper than the limit of {max_nesting} levels.", code="invalid_json")
    return body


def _nests_deeper(body: Json, limit: int) -> bool:
    level: list[Any] = [body]
    for _ in range(limit):
        children = (child for value in level for child in (value.values() if isinstance(value, dict) else value))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
