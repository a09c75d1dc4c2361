"""The embeddings route. A text's vector is the sum of its tokens' vectors, so like texts lie close together."""

import asyncio
import base64
import functools
import math
import random
import struct
from collections import Counter

from aiohttp import web

from inferproof_reference.engines.simulated.engine import Engine, json_response
from inferproof_reference.engines.simulated.parameters import integer, optional, token_lists
from inferproof_reference.engines.simulated.refusal import Refusal
from inferproof_reference.engines.simulated.scheduler import Job

DIMENSIONS = 64


async def embeddings(engine: Engine, request: web.Request) -> web.Response:
    body = await engine.read(request)
    inputs = token_lists(body, "input", engine.encoding)
    dimensions = integer(body, "dimensions", 1, DIMENSIONS) or DIMENSIONS
    encoding_format = optional(body, "encoding_format", str) or "float"
    if encoding_format not in ("float", "base64"):
        raise Refusal("'encoding_format' must be float or base64.", "encoding_format", code="invalid_value")
    for tokens in inputs:
        engine.check_fits(len(tokens), 0, "input")
    await _prefill(engine, inputs)

    data = []
    for index, tokens in enumerate(inputs):
        packed = struct.pack(f"<{dimensions}f", *_unit_vector(tokens, dimensions))
        vector = (
            base64.b64encode(packed).decode()
            if encoding_format == "base64"
            else struct.unpack(f"<{dimensions}f", packed)
        )
        data.append({"object": "embedding", "index": index, "embedding": vector})
    count = sum(map(len, inputs))
    usage = {"prompt_tokens": count, "total_tokens": count}
    return json_response({"object": "list", "data": data, "model": engine.settings.model, "usage": usage})


async def _prefill(engine: Engine, inputs: list[list[int]]) -> None:
    done = asyncio.Semaphore(0)

    def finish() -> bool:
        done.release()
        return True

    with engine.scheduler.serving([Job(tokens, finish) for tokens in inputs]):
        for _ in inputs:
            await done.acquire()


def _unit_vector(tokens: list[int], dimensions: int) -> list[float]:
    # The last token counts twice, so that order matters a little.
    weighted = [(_token_vector(token), times) for token, times in Counter([*tokens, tokens[-1]]).items()]
    total = [sum(vector[axis] * times for vector, times in weighted) for axis in range(dimensions)]
    length = math.hypot(*total)
    return [value / length for value in total]


@functools.cache
def _token_vector(token: int) -> list[float]:
    chance = random.Random(token)
    return [chance.gauss() for _ in range(DIMENSIONS)]
