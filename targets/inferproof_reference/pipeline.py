"""The seven stages in order. Routes turn a request into a call on this, and its result into a reply."""

import asyncio
import contextlib
from array import array
from collections.abc import AsyncIterator, Iterator

import aiohttp

from inferproof_reference.balancer import Balancer, Deployment, Replica
from inferproof_reference.billing.meter import Meter
from inferproof_reference.call import Answer, Call, Conversation, Job, Json, Prompt, Usage
from inferproof_reference.config import Config
from inferproof_reference.dispatch import Dispatch
from inferproof_reference.generation import Generation, Measured, Outlet
from inferproof_reference.postprocess.moderation import Classifier, allows_prompt_parts, strings_in, texts_in
from inferproof_reference.refusals import ApiError, invalid
from inferproof_reference.router import Router, check_pool
from inferproof_reference.tokenizer import check_window, fit_prompt
from inferproof_reference.upstream.client import EngineCall
from inferproof_reference.upstream.embeddings import fetch_vectors

# What a choice without a cap reserves of the token quota, until it is settled.
UNCAPPED_ESTIMATE = 256
CHOICES_AT_A_TIME = 16


class Pipeline:
    def __init__(
        self, config: Config, balancer: Balancer, session: aiohttp.ClientSession, classifier: Classifier, meter: Meter
    ) -> None:
        self.config, self.balancer, self.classifier, self.meter = config, balancer, classifier, meter
        self.router = Router(config.router)
        self._session = session

    async def generate(self, call: Call, job: Job, outlet: Outlet | None = None) -> list[Answer]:
        """Every choice, whole. With an outlet they are also streamed. The usage is left in `call.usage`."""
        await call.clock.delay("balancer")
        with self._balanced(call, job.model, job.prompt_param, embedding=False) as dispatch:
            deployment = dispatch.deployment
            _check_vision(deployment, job)
            await call.clock.delay("tokenizer")
            try:
                prompts = [await _measure(deployment, job, prompt) async for prompt in _in_turns(job.prompts)]
            finally:
                call.clock.lap("tokenizer")
            async with self.meter.running(call, deployment.settings.prices, _estimate(call, job, prompts)) as reading:
                await self._moderate(call, deployment, job.prompts, job.options, job.prompt_param)
                choices = [
                    Generation(dispatch, job, prompts[index // job.n], index, self.classifier, outlet)
                    for index in range(len(prompts) * job.n)
                ]
                reading.usage = lambda: _total(choices, job.n)
                await (choices[0].run() if len(choices) == 1 else _run_together(choices))
                await call.clock.delay("postprocess")
                reading.blocked = all(choice.answer.finish == "content_filter" for choice in choices)
        return [choice.answer for choice in choices]

    async def count(self, call: Call, job: Job) -> int:
        """The prompt's tokens, however many. No engine is called and nothing is charged."""
        deployment = self.balancer.find(job.model)
        check_pool(deployment, embedding=False)
        _check_vision(deployment, job)
        if not deployment.counter.has_tokenizer:  # an estimate can be off by half, and agents trust the figure
            message = "Tokens cannot be counted, since the gateway has no tokenizer for this model. Configure one."
            raise ApiError(404, message, code="no_tokenizer")
        tokens = await self.meter.counting(call, lambda: deployment.counter.measure(job.prompts[0], None))
        call.clock.lap("tokenizer")
        return tokens

    async def embed(self, call: Call, model: str, inputs: list[Prompt], options: Json) -> list["array[float]"]:
        await call.clock.delay("balancer")
        with self._balanced(call, model, "input", embedding=True) as dispatch:
            deployment, usage = dispatch.deployment, Usage()
            counter, window = deployment.counter, deployment.settings.context_window
            await call.clock.delay("tokenizer")
            try:
                async for text in _in_turns(inputs):
                    tokens = await counter.measure(text, window)
                    check_window(counter, window, tokens, 0, "input")
                    usage.prompt += tokens
            finally:
                call.clock.lap("tokenizer")
            body = options | {"model": deployment.settings.engine_model or deployment.name, "input": inputs}

            async def fetch(replica: Replica, engine: EngineCall) -> list["array[float]"]:
                reading.usage = lambda: usage  # a call that no engine has seen uses nothing
                vectors, tokens = await fetch_vectors(engine, replica, body, call.id)
                usage.prompt = tokens or usage.prompt
                call.clock.lap("prefill")
                return vectors

            async with self.meter.running(call, deployment.settings.prices, usage.prompt) as reading:
                await self._moderate(call, deployment, inputs, {}, "input")
                await call.clock.delay("postprocess")
                return await dispatch.run(fetch)

    @contextlib.contextmanager
    def _balanced(self, call: Call, model: str, prompt_param: str, *, embedding: bool) -> Iterator[Dispatch]:
        try:
            deployment = self.balancer.find(model)
        finally:
            call.clock.lap("balancer")
        check_pool(deployment, embedding=embedding)
        call.model, call.window = deployment.name, deployment.settings.context_window
        cluster = self.balancer.connect(deployment)
        call.clock.lap("balancer")
        try:
            yield Dispatch(call, deployment, cluster, self.router, self._session, self.config.upstream, prompt_param)
        finally:
            self.balancer.disconnect(cluster)

    async def _moderate(
        self, call: Call, deployment: Deployment, prompts: list[Prompt], options: Json, param: str
    ) -> None:
        texts = [text for prompt in prompts for text in texts_in(prompt, deployment.counter.decode, param)]
        # A chat template may show the model any option. The keys of logit_bias are token ids, not text.
        texts += strings_in([value for name, value in options.items() if name != "logit_bias"])
        allowed = await self.classifier.allows(texts)
        unscreened, decodes = self.config.moderation.passes_unscreened, deployment.counter.decode is not None
        for prompt in prompts:
            allowed = allowed and await allows_prompt_parts(self.classifier, prompt, unscreened, decodes, param)
        call.clock.lap("postprocess")
        if not allowed:
            raise invalid("The prompt was blocked by the content filter.", param, "content_filter", "postprocess")


def _check_vision(deployment: Deployment, job: Job) -> None:
    prompt = job.prompts[0]
    if not deployment.settings.vision and isinstance(prompt, Conversation) and prompt.picture_sizes:
        raise invalid(f"The model {job.model!r} does not support images.", job.prompt_param, "unsupported_value")


async def _in_turns(prompts: list[Prompt]) -> AsyncIterator[Prompt]:
    """A short prompt is counted on the event loop, and a request with thousands must not hold up other streams."""
    for index, prompt in enumerate(prompts):
        if index:
            await asyncio.sleep(0)
        yield prompt


async def _measure(deployment: Deployment, job: Job, prompt: Prompt) -> Measured:
    counter = deployment.counter
    tokens, cap = await fit_prompt(counter, deployment.settings.context_window, job, prompt)
    echoed = "".join(texts_in(prompt, counter.decode, job.prompt_param)) if job.echo else ""
    return Measured(prompt, tokens, cap, len(echoed))


def _estimate(call: Call, job: Job, prompts: list[Measured]) -> int:
    prompt_tokens = sum(prompt.tokens for prompt in prompts)
    if job.cap is not None:
        return prompt_tokens + job.n * sum((call.window or 0) if each.cap is None else each.cap for each in prompts)
    # A guess must not make a call too large for its key.
    spare = max(0, (call.account.limits.tokens or 0) - prompt_tokens)
    return prompt_tokens + min(job.n * len(prompts) * UNCAPPED_ESTIMATE, spare)


async def _run_together(choices: list[Generation]) -> None:
    """The first failure ends them all."""
    waiting = iter(choices)

    async def work() -> None:
        for choice in waiting:
            await choice.run()

    try:
        async with asyncio.TaskGroup() as group:
            for _ in choices[:CHOICES_AT_A_TIME]:
                group.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def _total(choices: list[Generation], n: int) -> Usage:
    """A prompt counts once, however many choices it has."""
    total = Usage()
    for index, choice in enumerate(choices):
        if choice.reached_engine:
            usage = choice.usage()
            total.completion += usage.completion
            total.reasoning += usage.reasoning
            if index % n == 0:
                total.prompt += usage.prompt
                total.cached += usage.cached
    return total
