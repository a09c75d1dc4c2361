"""The embeddings route. A text's vector is the sum of its tokens' vectors, so like texts lie close together."""

import asyncio
import functools
import math
import random
from collections import Counter

from aiohttp import web

from inferproof_reference.engines.serving import check_fits, json_response, read_request
from inferproof_reference.engines.simulated.engine import Engine
from inferproof_reference.engines.simulated.parameters import integer
from inferproof_reference.engines.simulated.scheduler import Job
from inferproof_reference.engines.vectors import embedding_list, token_lists, wants_base64

DIMENSIONS = 64


async def embeddings(engine: Engine, request: web.Request) -> web.Response:
    body = await read_request(request, engine.settings.model)
    inputs = token_lists(body, "input", engine.encoding.encode_ordinary, engine.encoding.n_vocab)
    dimensions = integer(body, "dimensions", 1, DIMENSIONS) or DIMENSIONS
    as_base64 = wants_base64(body)
    for tokens in inputs:
        check_fits(engine.settings.context_window, len(tokens), 0, "input")
    await _prefill(engine, inputs)
    vectors = (_unit_vector(tokens, dimensions) for tokens in inputs)
    return json_response(embedding_list(engine.settings.model, vectors, sum(map(len, inputs)), as_base64=as_base64))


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
