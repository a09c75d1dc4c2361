"""The chat and legacy completion routes."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterator

import orjson
from aiohttp import web

from inferproof_reference.engines.serving import check_fits, json_response, read_request
from inferproof_reference.engines.simulated import vision
from inferproof_reference.engines.simulated.answers import Author, Step
from inferproof_reference.engines.simulated.chat_request import read_chat
from inferproof_reference.engines.simulated.engine import Engine
from inferproof_reference.engines.simulated.generation import Generation, Output
from inferproof_reference.engines.simulated.parameters import Json, Options, integer, optional, read_options
from inferproof_reference.engines.simulated.scheduler import Job
from inferproof_reference.engines.simulated.shapes import ChatShape, LegacyShape, Shape
from inferproof_reference.engines.simulated.template import render
from inferproof_reference.engines.vectors import token_lists
from inferproof_reference.refusals import invalid

_LEGACY_DEFAULT_CAP = 16
_MAX_CHOICES = 2048


async def chat(engine: Engine, request: web.Request) -> web.StreamResponse:
    body = await read_request(request, engine.settings.model)
    options, asked = read_options(body, engine.encoding), read_chat(body, engine.settings.vision)
    urls = vision.urls_in(asked.messages)
    colours = await asyncio.to_thread(vision.colours_of, urls) if urls else []
    prompt = engine.encoding.encode_ordinary(render(asked.messages, asked.tools))
    check_fits(engine.settings.context_window, len(prompt), 1, "messages")
    completion = Completion(
        engine, options, ChatShape(engine.encoding, engine.settings.reasoning_field, asked.top_logprobs)
    )
    completion.add(prompt, options.cap or engine.settings.context_window, lambda author: author.reply(asked, colours))
    return await completion.respond(request)


async def legacy(engine: Engine, request: web.Request) -> web.StreamResponse:
    body = await read_request(request, engine.settings.model)
    options = read_options(body, engine.encoding, least_cap=0)
    prompts = token_lists(body, "prompt", engine.encoding.encode_ordinary, engine.encoding.n_vocab)
    if len(prompts) * options.n > _MAX_CHOICES:
        raise invalid(f"One request can ask for at most {_MAX_CHOICES} choices.", "prompt")
    if body.get("suffix"):
        raise invalid("This model does not support 'suffix'.", "suffix", code="unsupported_parameter")
    texts = [engine.encoding.decode(prompt) for prompt in prompts]
    echoed = texts if optional(body, "echo", bool) else []
    echoes = [(text, engine.model.constrained(text)) for text in echoed for _ in range(options.n)]
    completion = Completion(engine, options, LegacyShape(engine.encoding, echoes, integer(body, "logprobs", 0, 5)))
    for prompt, text in zip(prompts, texts, strict=True):
        check_fits(engine.settings.context_window, len(prompt), options.cap or 1, "prompt")
        completion.add(prompt, _LEGACY_DEFAULT_CAP if options.cap is None else options.cap, _continuing(text))
    return await completion.respond(request)


def _continuing(text: str) -> Callable[[Author], Iterator[Step]]:
    return lambda author: author.continuation(text)


class Completion:
    """All the choices of one request."""

    def __init__(self, engine: Engine, options: Options, shape: Shape) -> None:
        self._engine, self._options, self._shape = engine, options, shape
        self._generations: list[Generation] = []
        self._jobs: list[Job] = []
        self._outputs: asyncio.Queue[Output] = asyncio.Queue()
        self._envelope = {
            "id": f"{shape.id_prefix}-{uuid.uuid4().hex}",
            "object": shape.chunk_object if options.stream else shape.whole_object,
            "created": int(time.time()),
            "model": engine.settings.model,
        }

    def add(self, prompt: list[int], cap: int, plan: Callable[[Author], Iterator[Step]]) -> None:
        engine, options = self._engine, self._options
        for choice in range(options.n):
            generation = Generation(
                len(self._generations),
                plan(Author(engine.model, engine.settings, options, prompt, choice)),
                cap=min(cap, engine.settings.context_window - len(prompt)),
                stops=options.stops,
                encoding=engine.encoding,
                settings=engine.settings,
                tokens_per_output=engine.settings.tokens_per_chunk if options.stream else None,
                deliver=self._outputs.put_nowait,
            )
            self._generations.append(generation)
            self._jobs.append(Job(prompt, generation.advance, options.cache_salt))

    async def respond(self, request: web.Request) -> web.StreamResponse:
        scheduler = self._engine.scheduler
        try:
            with scheduler.serving(self._jobs):
                return await (self._stream(request) if self._options.stream else self._whole())
        finally:
            scheduler.totals.generation_tokens += sum(generation.tokens for generation in self._generations)

    async def _whole(self) -> web.Response:
        outputs = sorted([await self._outputs.get() for _ in self._jobs], key=lambda output: output.choice)
        choices = [self._shape.whole(output) for output in outputs]
        return json_response({**self._envelope, "choices": choices, **self._accounts()})

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream", "cache-control": "no-cache"})
        await response.prepare(request)
        envelope: Json = {**self._envelope, **({"usage": None} if self._options.include_usage else {})}
        unfinished = len(self._jobs)
        while unfinished:
            ready = [await self._outputs.get(), *(self._outputs.get_nowait() for _ in range(self._outputs.qsize()))]
            unfinished -= sum(output.finish_reason is not None for output in ready)
            choices = [choice for output in ready for choice in self._shape.chunks(output)]
            if self._options.continuous_usage:
                envelope["usage"] = self._usage()
            await response.write(b"".join(_event({**envelope, "choices": [choice]}) for choice in choices))
        usage = _event({**envelope, "choices": [], **self._accounts()}) if self._options.include_usage else b""
        await response.write_eof(usage + b"data: [DONE]\n\n")
        return response

    def _accounts(self) -> Json:
        timing = {"metrics": _timing(self._jobs[0])} if self._engine.settings.request_metrics else {}
        return {"usage": self._usage(), **timing}

    def _usage(self) -> Json:
        one_for_each_prompt = self._jobs[:: self._options.n]
        prompt = sum(len(job.prompt) for job in one_for_each_prompt)
        completion = sum(generation.tokens for generation in self._generations)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(job.cached_tokens for job in one_for_each_prompt)},
            "completion_tokens_details": {"reasoning_tokens": sum(each.reasoning_tokens for each in self._generations)},
        }


def _timing(job: Job) -> Json:
    """vLLM's per-request metrics."""
    generation_ms = (job.last_token_at - job.first_token_at) * 1000
    return {
        "queue_time_ms": (job.scheduled_at - job.queued_at) * 1000,
        "time_to_first_token_ms": (job.first_token_at - job.scheduled_at) * 1000,
        "generation_time_ms": generation_ms,
        "mean_itl_ms": generation_ms / (job.generated - 1) if job.generated > 1 else None,
    }


def _event(chunk: Json) -> bytes:
    return b"data: " + orjson.dumps(chunk) + b"\n\n"
