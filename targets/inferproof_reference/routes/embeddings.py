"""POST /v1/embeddings"""

import base64
from typing import Literal

from pydantic import Field

from inferproof_reference.call import Call, Json
from inferproof_reference.gateway import validation
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.routes.operation import Operation


class EmbeddingRequest(validation.Shape):
    model: validation.NonEmpty
    input: validation.Inputs
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, ge=1, lt=2**31)
    user: str = ""


class Embeddings(Operation):
    def __init__(self, call: Call, body: Json) -> None:
        self._call, self._request = call, validation.check(validation.without_nulls(body), EmbeddingRequest)

    async def answer(self, pipeline: Pipeline) -> Json:
        call, request = self._call, self._request
        options = {"dimensions": request.dimensions} if request.dimensions else {}
        vectors = await pipeline.embed(call, request.model, validation.split_inputs(request.input), options)
        packed = request.encoding_format == "base64"
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": base64.b64encode(vector).decode() if packed else vector.tolist(),
            }
            for index, vector in enumerate(vectors)
        ]
        usage = {"prompt_tokens": call.usage.prompt, "total_tokens": call.usage.prompt}
        return {"object": "list", "data": data, "model": call.model, "usage": usage}
