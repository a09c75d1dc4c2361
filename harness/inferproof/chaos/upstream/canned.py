"""A one-token reply from the upstream itself, so that a crowd of calls costs the engine nothing."""

import time
import uuid
from typing import Any, NoReturn

import orjson

from inferproof.chaos.upstream.attempt import EVENT_STREAM, Attempt


def event(body: dict[str, Any]) -> bytes:
    return b"data: %s\n\n" % orjson.dumps(body)


async def answer_canned(attempt: Attempt) -> NoReturn:
    request = attempt.request
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.json.get("model")}
    message = {"role": "assistant", "content": "Once"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    if not request.streams:
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        await attempt.answer(
            200, orjson.dumps(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
        )
    head["object"] = "chat.completion.chunk"
    await attempt.begin(200, {"content-type": EVENT_STREAM})
    await attempt.write(event(head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}))
    await attempt.write(event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}))
    if request.includes_usage:
        await attempt.write(event(head | {"choices": [], "usage": usage}))
    await attempt.write(b"data: [DONE]\n\n")
    await attempt.finish()
