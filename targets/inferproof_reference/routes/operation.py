"""What the routes that call a model have in common, over HTTP and in a batch alike."""

import abc

import orjson

from inferproof_reference.call import Answer, Call, Delta, Job, Json, Usage
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.refusals import ApiError

Event = tuple[str, Json]  # the name, and the fields

DONE = b"data: [DONE]\n\n"


class Operation(abc.ABC):
    """A valid request. The constructor refuses any other."""

    @abc.abstractmethod
    def __init__(self, call: Call, body: Json) -> None: ...

    @abc.abstractmethod
    async def answer(self, pipeline: Pipeline) -> Json: ...


class TextOperation(Operation):
    """A request for text, which can be answered whole or as a stream of events."""

    call: Call
    job: Job
    terminator = DONE

    async def answer(self, pipeline: Pipeline) -> Json:
        return self.whole(await pipeline.generate(self.call, self.job))

    @abc.abstractmethod
    def whole(self, answers: list[Answer]) -> Json: ...

    @abc.abstractmethod
    def events(self, delta: Delta) -> bytes: ...

    @abc.abstractmethod
    def closing(self) -> bytes:
        """What follows the last delta."""

    def failure(self, error: ApiError) -> bytes:
        """The last event of a stream that failed after its 200. The SDK raises it."""
        return event(error.body())


def event(data: Json) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(data)


def named_event(kind: str, fields: Json) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), event({"type": kind, **fields}))


def usage_body(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.completion,
        "total_tokens": usage.total,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


class ChoicesOperation(TextOperation):
    """Chat and legacy completions share their envelope."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    include_usage: bool
    _around_choice: tuple[bytes, bytes] | None = None

    def envelope(self, kind: str) -> Json:
        call = self.call
        return {"id": f"{self.id_prefix}-{call.token}", "object": kind, "created": call.created, "model": call.model}

    @abc.abstractmethod
    def choice(self, index: int, answer: Answer, /) -> Json: ...

    def whole(self, answers: list[Answer]) -> Json:
        choices = [self.choice(index, answer) for index, answer in enumerate(answers)]
        return self.envelope(self.whole_object) | {"choices": choices, "usage": usage_body(self.call.usage)}

    def chunk(self, choice: Json) -> bytes:
        if self._around_choice is None:  # the same for every token, so encoded once
            head = b'data: %b,"choices":[' % orjson.dumps(self.envelope(self.chunk_object))[:-1]
            self._around_choice = head, b'],"usage":null}\n\n' if self.include_usage else b"]}\n\n"
        return orjson.dumps(choice).join(self._around_choice)

    def closing(self) -> bytes:
        if not self.include_usage:
            return b""
        return event(self.envelope(self.chunk_object) | {"choices": [], "usage": usage_body(self.call.usage)})
