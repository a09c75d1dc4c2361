"""The routes that call a model, over HTTP."""

from aiohttp import web

from inferproof_reference.call import Call, Json
from inferproof_reference.gateway.body import read_json
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.routes.chat import Chat
from inferproof_reference.routes.completions import Completion
from inferproof_reference.routes.embeddings import Embeddings
from inferproof_reference.routes.messages import Message, TokenCount
from inferproof_reference.routes.moderations import Moderations
from inferproof_reference.routes.operation import Operation, TextOperation
from inferproof_reference.routes.responses import Response
from inferproof_reference.routes.stream import EventStream

OPERATIONS: dict[str, type[Operation]] = {
    "/v1/chat/completions": Chat,
    "/v1/completions": Completion,
    "/v1/responses": Response,
    "/v1/messages": Message,
    "/v1/messages/count_tokens": TokenCount,
    "/v1/embeddings": Embeddings,
    "/v1/moderations": Moderations,
}


async def infer(pipeline: Pipeline, request: web.Request, call: Call) -> Json | web.StreamResponse:
    settings = pipeline.config.server
    operation = await read_json(request, settings, lambda body: OPERATIONS[call.route](call, body))
    call.clock.lap("gateway")
    if isinstance(operation, TextOperation) and operation.job.stream:
        return await EventStream(request, operation, settings).serve(pipeline)
    return await operation.answer(pipeline)
