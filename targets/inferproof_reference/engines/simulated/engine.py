"""What the routes share: the settings, the model and the scheduler."""

import time

import orjson
from aiohttp import web

from inferproof_reference.engines.simulated import vocabulary
from inferproof_reference.engines.simulated.model import ToyModel
from inferproof_reference.engines.simulated.parameters import Json, required
from inferproof_reference.engines.simulated.refusal import Refusal
from inferproof_reference.engines.simulated.scheduler import Scheduler
from inferproof_reference.engines.simulated.settings import EngineSettings


class Engine:
    def __init__(self, settings: EngineSettings) -> None:
        self.settings = settings
        self.encoding = vocabulary.encoding(settings.foreign_tokenizer)
        self.model = ToyModel(self.encoding)
        self.scheduler = Scheduler(settings)
        self.started = int(time.time())

    async def read(self, request: web.Request) -> Json:
        """The body of a request for our model."""
        try:
            body = orjson.loads(await request.read())
        except orjson.JSONDecodeError as error:
            raise Refusal(f"The body is not valid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise Refusal("The body must be a JSON object.")
        self.check_model(required(body, "model", str))
        return body

    def check_model(self, name: str) -> None:
        if name != self.settings.model:
            raise Refusal(f"The model {name[:200]!r} does not exist.", "model", code="model_not_found", status=404)

    def check_fits(self, prompt_tokens: int, output_tokens: int, param: str) -> None:
        window = self.settings.context_window
        if prompt_tokens + output_tokens > window:
            raise Refusal(
                f"This model's maximum context length is {window} tokens. However, you requested "
                f"{prompt_tokens + output_tokens} tokens ({prompt_tokens} in the {param}, {output_tokens} for the output).",
                param,
                code="context_length_exceeded",
            )


def json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")
