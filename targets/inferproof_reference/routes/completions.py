"""POST /v1/completions"""

from collections import Counter

from pydantic import Field

from inferproof_reference.call import Answer, Call, Delta, Job, Json
from inferproof_reference.gateway import validation
from inferproof_reference.refusals import invalid
from inferproof_reference.routes.operation import ChoicesOperation

DEFAULT_CAP = 16


class CompletionRequest(validation.Choices):
    prompt: validation.Inputs
    max_tokens: int = Field(DEFAULT_CAP, ge=0, le=2**31)
    echo: bool = False
    logprobs: int | None = Field(None, ge=0, le=5)
    best_of: int | None = None


class Completion(ChoicesOperation):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, call: Call, body: Json) -> None:
        body = validation.without_nulls(body)
        request = validation.check(body, CompletionRequest)
        validation.refuse_unsupported(body, "suffix", *(() if request.best_of == request.n else ("best_of",)))
        prompts = validation.split_inputs(request.prompt)
        if len(prompts) * request.n > validation.MAX_INPUTS:
            raise invalid(f"One request can ask for at most {validation.MAX_INPUTS} choices.", "prompt")
        self.call, self.include_usage, self._wants_logprobs = call, request.include_usage, request.logprobs is not None
        self.job = Job(
            request.model,
            prompts,
            "prompt",
            validation.options_in(body, *validation.CHOICE_OPTIONS, "echo", "logprobs"),
            request.max_tokens,
            cap_must_fit="max_tokens" in body,
            n=request.n,
            stops=request.stops,
            stream=request.stream,
            echo=request.echo,
        )
        self._offsets = Counter[int]()

    def events(self, delta: Delta) -> bytes:
        return self.chunk(self.choice(delta.index, delta)) if delta.text or delta.finish or delta.logprobs else b""

    def choice(self, index: int, piece: Answer | Delta) -> Json:
        logprobs = self._columns(index, piece.logprobs or []) if self._wants_logprobs else None
        return {"index": index, "text": piece.text, "logprobs": logprobs, "finish_reason": piece.finish}

    def _columns(self, index: int, entries: list[Json]) -> Json:
        offsets = []
        for entry in entries:
            offsets.append(self._offsets[index])
            self._offsets[index] += len(entry["token"])
        return {
            "tokens": [entry["token"] for entry in entries],
            "token_logprobs": [entry.get("logprob") for entry in entries],
            "top_logprobs": [entry.get("top_logprobs") for entry in entries],
            "text_offset": offsets,
        }
