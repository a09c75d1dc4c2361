"""A gateway in this process, in front of engines that follow a script."""

import asyncio
import contextlib
import http.client
import json
import threading
import time

import httpx
import openai
from aiohttp import web

from inferproof_base.files import validate
from inferproof_base.processes import free_port
from inferproof_reference import defaults
from inferproof_reference.config import Config
from inferproof_reference.engines import RunningEngine
from inferproof_reference.gateway.keys import digest
from inferproof_reference.server import listening

KEY, OTHER_KEY = "sk-first", "sk-second"
MESSAGES = [{"role": "user", "content": "Tell a story."}]


def eventually(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def events_of(reply):
    payloads = [line[6:] for line in reply.text.split("\n") if line.startswith("data: ")]
    return [json.loads(payload) for payload in payloads if payload != "[DONE]"]


def chunk(text="", finish=None, logprobs=None, **delta):
    choice = {"index": 0, "delta": {"content": text, **delta}, "logprobs": logprobs, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def ending(finish="stop", prompt=7, completion=3, cached=0):
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    return chunk(finish=finish) + f"data: {json.dumps({'choices': [], 'usage': usage})}\n\ndata: [DONE]\n\n".encode()


GOOD = [chunk("good"), ending()]
RESET = object()


class ScriptedEngine:
    """Answers each call with `script`: a (status, body, headers) reply, or the steps of a stream.

    A step is bytes to send, seconds or a threading.Event to wait for, or RESET.
    """

    def __init__(self, script):
        self.script, self.bodies, self.port = script, [], free_port()
        self.running = self.sent = 0
        self.healthy = True
        self.facts = RunningEngine("simulated", f"http://127.0.0.1:{self.port}/v1", "toy", "simulated", 256, None, "")

    async def handle(self, request):
        if request.method == "GET":
            return web.json_response({}, status=200 if self.healthy else 503)
        self.bodies.append(await request.json())
        script = self.script(self.bodies[-1]) if callable(self.script) else self.script
        if isinstance(script, tuple):
            return web.json_response(script[1], status=script[0], headers=script[2])
        self.running += 1
        try:
            return await self._stream(request, script)
        finally:
            self.running -= 1

    async def _stream(self, request, steps):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for step in steps:
            if step is RESET:
                request.transport.abort()
            elif isinstance(step, float):
                await asyncio.sleep(step)
            elif isinstance(step, threading.Event):
                while not step.is_set():
                    await asyncio.sleep(0.005)
            else:
                await response.write(step)
                self.sent += len(step)
                await asyncio.sleep(0)
        return response

    @contextlib.asynccontextmanager
    async def listening(self):
        runner = web.ServerRunner(web.Server(self.handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port).start()
        yield
        await runner.cleanup()


class Client(httpx.Client):
    """Knows the pipeline's model, and offers the official client as `sdk`."""

    def __init__(self, base_url, key, model, verify=False):
        super().__init__(base_url=base_url, headers={"Authorization": f"Bearer {key}"}, timeout=60, verify=verify)
        self.model, self.origin = model, base_url.removesuffix("/v1")
        self.sdk = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0, http_client=self)

    def chat(self, **fields):
        return self.post("chat/completions", json={"model": self.model, "messages": MESSAGES, **fields})

    def open_chat(self, **fields):
        body = {"model": self.model, "messages": MESSAGES, "stream": True, **fields}
        return self.send(self.build_request("POST", "chat/completions", json=body), stream=True)

    def send_only(self, route, **body):
        """The connection, with the request sent and no reply awaited."""
        connection = http.client.HTTPConnection(self.base_url.host, self.base_url.port)
        connection.request("POST", f"/v1/{route}", json.dumps(body), {"Authorization": self.headers["Authorization"]})
        return connection

    def charges(self, **filters):
        return self.get("usage", params={"limit": 10_000, **filters}).json()["data"]

    def metric(self, name):
        lines = self.get(f"{self.origin}/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


class Bench:
    """Runs servers on a background loop until it is closed."""

    def __init__(self, folder):
        self._folder, self._loop, self._servers = folder, asyncio.new_event_loop(), contextlib.AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._clients = []

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def engine(self, script):
        engine = ScriptedEngine(script)
        self._run(self._servers.enter_async_context(engine.listening()))
        return engine

    def gateway(self, *engines, limits=None, **overrides):
        port, engines = free_port(), [getattr(engine, "facts", engine) for engine in engines]
        table = defaults.default_table(engines, None, self._folder / f"{port}.sqlite3")
        table["keys"] = {"first": {"sha256": digest(KEY).hex(), **(limits or {})}}
        table["keys"]["second"] = {"sha256": digest(OTHER_KEY).hex()}
        table |= {"server": {"port": port, "drain_s": 0.02}, "balancer": {"health_interval_s": 600}}
        config = validate(defaults.merged(table, overrides), Config, "test")
        self._run(self._servers.enter_async_context(listening(config)))
        self._clients.append(Client(defaults.base_url(config), KEY, engines[0].model))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        self._run(self._servers.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
