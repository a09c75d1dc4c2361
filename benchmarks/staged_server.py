"""A chat endpoint whose stages take known times, in any order, for validating `inferproof stages`.

`StagedServer.reply` only says what is sent when, so tests can play it in no time. Run as a program, it takes the
port and its settings as JSON, and plays the same replies on a socket.
"""

import asyncio
import itertools
import json
import random
import sys
import time
from dataclasses import dataclass, field

from aiohttp import web

MODEL, KEY = "staged", "staged-key"
TABLE_ORDER = ("gateway", "key", "body", "balancer", "tokenizer", "window", "router", "model")
ROUTER_FIRST = ("gateway", "key", "body", "balancer", "router", "model", "tokenizer", "window")


@dataclass
class Script:
    """The status line leaves with the first piece. Times are ms after the request arrived."""

    status: int
    headers: dict[str, str]
    pieces: list[tuple[float, bytes]]


@dataclass
class StagedServer:
    order: tuple[str, ...] = TABLE_ORDER  # stages take their delay; the rest are checks
    delays_ms: dict[str, float] = field(default_factory=dict)
    tokenizer_ms: float = 0.0  # these three for each token
    prefill_ms: float = 0.02
    decode_ms: float = 1.0
    jitter_ms: float = 0.0  # the mean of an exponential delay at the gateway
    sometimes: tuple[str, float, float] | None = None  # a stage, a share of calls, and what they wait there
    refusal_ms: dict[str, float] = field(default_factory=dict)  # spent by a check only when it refuses
    window: int = 4096
    lists_window: bool = True
    refuses_cap: bool = False  # one that overshoots the window
    usage: bool = True
    streams: bool = True
    buffers: bool = False
    tokens_per_chunk: int = 1
    hidden_tokens: int = 0
    longest_answer: int = 1000
    least_cap: int = 1
    caches: bool = False
    timing: dict[str, float] | None = None  # sends Server-Timing, with each stage's true time multiplied by this
    throttles_every: int = 0

    def __post_init__(self) -> None:
        self._chance, self._calls, self._prefixes = random.Random(1), itertools.count(1), set()

    def reply(self, path: str, authorization: str, data: bytes) -> Script:
        spent = {"gateway": self._chance.expovariate(1) * self.jitter_ms}
        try:
            body = json.loads(data)
        except ValueError:
            body = None
        if path != "/v1/chat/completions":
            self._spend(spent, self.order[0])
            card = {"id": MODEL, "max_model_len": self.window if self.lists_window else None}
            listing = path == "/v1/models"
            return _whole(200, {"data": [card]}, spent) if listing else _whole(404, {"error": "No route."}, spent)
        for step in self.order:
            if step not in ("key", "json", "body", "model", "window"):
                self._spend(spent, step, self.tokenizer_ms * _prompt_tokens(body) if step == "tokenizer" else 0)
            if refusal := self._refusal(step, authorization, body):
                spent["refusal"] = self.refusal_ms.get(step, 0)
                return _whole(refusal[0], {"error": {"message": refusal[1], "type": "invalid_request_error"}}, spent)
        return self._answer(body, spent)

    def _spend(self, spent: dict[str, float], stage: str, ms: float = 0) -> None:
        if self.sometimes and self.sometimes[0] == stage and self._chance.random() < self.sometimes[1]:
            ms += self.sometimes[2]
        spent[stage] = spent.get(stage, 0) + ms + self.delays_ms.get(stage, 0)

    def _refusal(self, step: str, authorization: str, body: dict | None) -> tuple[int, str] | None:
        if step == "gateway" and self.throttles_every and next(self._calls) % self.throttles_every == 0:
            return 429, "Rate limit reached."
        if step == "key" and authorization != f"Bearer {KEY}":
            return 401, "Incorrect API key."
        if step in ("json", "body", "model", "window") and body is None:
            return 400, "The body is not JSON."
        if step == "body" and not (isinstance(body["messages"], list) and body["max_tokens"] >= self.least_cap):
            return 400, "The body is not valid."
        if step == "model" and body["model"] != MODEL:
            return 404, "The model does not exist."
        if step == "window" and _prompt_tokens(body) + (body["max_tokens"] if self.refuses_cap else 1) > self.window:
            return 400, f"This model's maximum context length is {self.window} tokens."
        return None

    def _answer(self, body: dict, spent: dict[str, float]) -> Script:
        prompt, count = _prompt_tokens(body), min(body["max_tokens"], self.longest_answer)
        prefix = str(body["messages"])[:200]
        cached = prompt * 9 // 10 if self.caches and prefix in self._prefixes else 0
        self._prefixes.add(prefix)
        self._spend(spent, "prefill", self.prefill_ms * (prompt - cached))
        first_ms = sum(spent.values())
        self._spend(spent, "decode", self.decode_ms * (count - 1))
        self._spend(spent, "postprocess")
        self._spend(spent, "billing")
        end_ms = sum(spent.values())
        usage = {"prompt_tokens": prompt, "completion_tokens": count, "total_tokens": prompt + count}
        accounts = {"usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}}} if self.usage else {}
        finish = {"index": 0, "finish_reason": "length" if count == body["max_tokens"] else "stop"}
        said = ", ".join(f"{stage};dur={ms * (self.timing or {}).get(stage, 1):.3f}" for stage, ms in spent.items())
        if not (body.get("stream") and self.streams):
            message = {"role": "assistant", "content": " the" * max(count - self.hidden_tokens, 0)}
            script = _whole(200, {"choices": [finish | {"message": message}], **accounts}, spent)
            script.headers |= {} if self.timing is None else {"server-timing": said}
            return script
        pieces = []
        for start in range(self.hidden_tokens, count, self.tokens_per_chunk):
            stop = min(start + self.tokens_per_chunk, count)
            chunk = {"choices": [{"index": 0, "delta": {"content": " the" * (stop - start)}}]}
            at_ms = first_ms + spent["decode"] * (stop - 1) / max(count - 1, 1)
            pieces.append((end_ms if self.buffers else at_ms, _event(chunk)))
        comment = b"" if self.timing is None else f": server-timing: {said}\n\n".encode()
        ending = _event({"choices": [finish | {"delta": {}}], **accounts}) + comment + b"data: [DONE]\n\n"
        return Script(200, {"content-type": "text/event-stream"}, [*pieces, (end_ms, ending)])


def _prompt_tokens(body: dict | None) -> int:
    return len(str((body or {}).get("messages"))) // 4


def _event(chunk: dict) -> bytes:
    return f"data: {json.dumps(chunk)}\n\n".encode()


def _whole(status: int, body: dict, spent: dict[str, float]) -> Script:
    headers = {"content-type": "application/json"} | ({"retry-after-ms": "1"} if status == 429 else {})
    return Script(status, headers, [(sum(spent.values()), json.dumps(body).encode())])


def serve(server: StagedServer, port: int) -> None:
    async def handle(request: web.Request) -> web.StreamResponse:
        arrived_s = time.monotonic()
        script = server.reply(request.path, request.headers.get("Authorization", ""), await request.read())
        response = web.StreamResponse(status=script.status, headers=script.headers)
        for at_ms, piece in script.pieces:
            await asyncio.sleep(arrived_s + at_ms / 1000 - time.monotonic())
            if request.transport is None or request.transport.is_closing():
                break
            await response.prepare(request)
            await response.write(piece)
        return response

    app = web.Application(client_max_size=16 << 20)
    app.router.add_route("*", "/{path:.*}", handle)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


if __name__ == "__main__":
    serve(StagedServer(**json.loads(sys.argv[2])), int(sys.argv[1]))
