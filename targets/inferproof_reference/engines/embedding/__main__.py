"""The embedding engine's process: python -m inferproof_reference.engines.embedding PORT"""

import asyncio
import functools
import sys

from aiohttp import web

from inferproof_reference.engines import serving, vectors
from inferproof_reference.engines.embedding import CONTEXT_WINDOW, MODEL, SOURCE
from inferproof_reference.engines.embedding.model import Encoder
from inferproof_reference.refusals import invalid


async def embeddings(encoder: Encoder, request: web.Request) -> web.Response:
    body = await serving.read_request(request, MODEL)
    as_base64 = vectors.wants_base64(body)
    if body.get("dimensions") not in (None, encoder.dimensions):
        message = f"This model does not support 'dimensions': its vectors always have {encoder.dimensions}."
        raise invalid(message, "dimensions", code="unsupported_parameter")
    inputs = await asyncio.to_thread(vectors.token_lists, body, "input", encoder.encode, encoder.n_vocab)
    for tokens in inputs:
        serving.check_fits(CONTEXT_WINDOW, len(tokens), 0, "input")
    embedded = [await asyncio.to_thread(encoder.embed, tokens) for tokens in inputs]
    return serving.json_response(vectors.embedding_list(MODEL, embedded, sum(map(len, inputs)), as_base64=as_base64))


def main() -> None:
    try:
        encoder = Encoder(SOURCE)
    except Exception as error:  # neither tokenizers nor ONNX Runtime raises anything narrower
        reason = str(error).strip().partition("\n")[0]
        sys.exit(f"Cannot load {SOURCE}: {reason}\nCheck the network and HF_HUB_OFFLINE.")
    app = serving.model_server(MODEL, CONTEXT_WINDOW)
    app.router.add_post("/v1/embeddings", functools.partial(embeddings, encoder))
    serving.serve(app, int(sys.argv[1]))


if __name__ == "__main__":
    main()
