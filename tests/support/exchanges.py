"""Hand-built exchanges, for testing rules without a server."""

import json

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.routes import CHAT


def chat_request(**fields):
    return Request.post(CHAT.path, {"model": "m", "messages": [{"role": "user", "content": "Hi"}], **fields})


def usage(prompt=9, completion=3, **extra):
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion, **extra}


def completion(text="Hello there", finish="stop", **fields):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1_790_000_000, "model": "m"}
    return {**head, "choices": [choice], "usage": usage(), **fields}


def chunk(delta=None, finish=None, **fields):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1_790_000_000, "model": "m"}
    return {**head, "choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}], **fields}


def events(*items):
    """Each dict or string becomes one event; bytes go on the wire as they are."""
    return [
        item if isinstance(item, bytes) else f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()
        for item in items
    ]


def exchange(reply, request=None, *, status=200, headers=None, started_s=0.0, ending=Ending.COMPLETE):
    """`reply` is a JSON body, or a list of reads as `events` makes them."""
    streamed = isinstance(reply, list)
    reads = reply if streamed else [reply if isinstance(reply, bytes) else json.dumps(reply).encode()]
    headers = {"content-type": "text/event-stream" if streamed else "application/json", **(headers or {})}
    return Exchange(
        request or (chat_request(stream=True) if streamed else chat_request()),
        started_s,
        ended_s=0.01 * (len(reads) + 1),
        ending=ending,
        status=status,
        headers=tuple(headers.items()),
        reads=tuple((0.01 * (n + 1), data) for n, data in enumerate(reads)),
        headers_s=0.005,
        sent_s=0.001,
    )
