"""One choice, from the engine (stage 5) through post-processing (stage 6) to the client."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, Protocol

from inferproof_reference.balancer import Replica
from inferproof_reference.call import Answer, Delta, Job, Json, Prompt, Usage
from inferproof_reference.dispatch import Dispatch
from inferproof_reference.postprocess.choice import ChoiceFilter
from inferproof_reference.postprocess.matcher import Needles
from inferproof_reference.postprocess.moderation import Classifier
from inferproof_reference.upstream import errors
from inferproof_reference.upstream.client import EngineCall
from inferproof_reference.upstream.dialect import ChoiceReader, choices_in, plain_text_in, request_for, usage_of
from inferproof_reference.upstream.errors import EngineDown


class Outlet(Protocol):
    """Where a stream's deltas go."""

    def keep_alive(self) -> None:
        """An engine has taken the call, so a long silence may be filled from now on."""

    def send(self, deltas: list[Delta]) -> Awaitable[None]:
        """Returns once the client has room for more."""

    def send_at_once(self, delta: Delta) -> bool:
        """False, with nothing sent, if that would mean waiting for the client."""


@dataclass(frozen=True, slots=True)
class Measured:
    """A prompt that fits the window."""

    prompt: Prompt
    tokens: int
    cap: int | None
    echoed_chars: int


class Generation:
    def __init__(
        self,
        dispatch: Dispatch,
        job: Job,
        measured: Measured,
        index: int,
        classifier: Classifier,
        outlet: Outlet | None,
    ) -> None:
        self._dispatch, self._job, self._measured, self._index = dispatch, job, measured, index
        self._classifier, self._outlet = classifier, outlet
        self.reached_engine = self._shown = False
        self._reset()

    def _reset(self) -> None:
        job = self._job
        self.answer = Answer()
        self._reader = ChoiceReader(self._index, job.options.get("parallel_tool_calls", True), job.stops)
        stops = Needles(job.stops) if job.stops else None
        self._filter = ChoiceFilter(stops, self._classifier, self._measured.echoed_chars)
        self._reported: Any = None
        self._engine_finished = False

    async def run(self) -> None:
        try:
            await self._dispatch.run(self._attempt, lambda: not (self._shown or self._filter.finished))
        except EngineDown:
            if not self._filter.finished:  # else only the engine's usage is lost, and that can be counted here
                raise

    async def _attempt(self, replica: Replica, engine: EngineCall) -> None:
        if self.reached_engine:
            self._reset()
        self.reached_engine = True
        dispatch, measured = self._dispatch, self._measured
        sample = self._index % self._job.n
        path, body = request_for(self._job, measured.prompt, measured.cap, sample, dispatch.deployment, replica)
        if replica.settings.kind != "url":  # else cached_tokens would tell one key of another's prompts
            body["cache_salt"] = dispatch.call.account.name
        await engine.send(replica, path, body, dispatch.call.id)
        if self._outlet:
            self._outlet.keep_alive()
        await self._relay(engine)
        if not self._filter.finished:
            raise EngineDown("ended its reply before the generation had finished")

    async def _relay(self, engine: EngineCall) -> None:
        clock = self._dispatch.call.clock
        while events := await engine.receive():
            clock.lap(engine.stage if engine.streamed else "prefill+decode")
            deltas = await self._process(events)
            clock.lap("postprocess")
            if deltas and self._outlet:
                if self._job.usage_first and not self._shown:
                    known = usage_of(self._reported) or Usage(self._measured.tokens)
                    self._dispatch.call.prompt_usage = Usage(known.prompt, cached=known.cached)
                self._shown = True
                await self._outlet.send(deltas)
            if deltas and engine.stage == "prefill":
                engine.first_token_came()
                if self._outlet:
                    engine.offer_events(self._pass_on)
                await clock.delay("decode")
            if self._filter.finished and not self._engine_finished:
                return  # which closes the connection, and so stops the engine

    def _pass_on(self, event: Json) -> bool:
        """The short way, which most tokens take: plain text that no filter could hold, to a client that keeps up."""
        text = plain_text_in(event)
        if text and self._filter.ignores(text) and self._outlet and self._outlet.send_at_once(Delta(self._index, text)):
            self.answer.text += text
            self._reported = event.get("usage") or self._reported
            return True
        return False

    async def _process(self, events: list[Json]) -> list[Delta]:
        deltas = []
        for event in events:
            self._reported = event.get("usage") or self._reported
            if self._filter.finished:  # nothing else that the engine sends can matter now
                continue
            if event.get("error") or event.get("object") == "error":
                raise errors.from_body(event, self._job.prompt_param)
            for choice in choices_in(event):
                delta = self._reader.read(choice)
                if delta.text or delta.finish or delta.has_content:
                    self._engine_finished = delta.finish is not None
                    await self._filter.feed(delta)
                    self.answer.add(delta)
                    deltas.append(delta)
                    if delta.finish:
                        break
        return deltas

    def usage(self) -> Usage:
        """The engine's figures where they cover what the client got; else our own count of that."""
        usage = usage_of(self._reported)
        if usage and self.answer.reasoning and not usage.reasoning:  # many engines do not count it apart
            usage.reasoning = min(self._dispatch.deployment.counter.count(self.answer.reasoning), usage.completion)
        cut_here = self._filter.blocked or (self._filter.finished and not self._engine_finished)
        if usage and usage.completion and not cut_here:
            return usage
        usage = usage or Usage(self._measured.tokens)
        answer, counter, cap = self.answer, self._dispatch.deployment.counter, self._measured.cap
        calls = "".join(call["function"]["name"] + call["function"]["arguments"] for call in answer.tool_calls)
        usage.reasoning = counter.count(answer.reasoning)
        text = answer.text[self._measured.echoed_chars :] + answer.refusal + calls
        counted = usage.reasoning + counter.count(text) + cut_here  # what was cut off took one token at least
        if cap is not None and answer.finish == "length" and cap <= counter.most_tokens(counted):
            counted = cap  # else the engine stopped at a limit of its own
        usage.completion = counted if cap is None else min(counted, cap)
        usage.reasoning = min(usage.reasoning, usage.completion)
        return usage
