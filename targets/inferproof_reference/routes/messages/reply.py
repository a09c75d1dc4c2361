"""The message object, whole or as events, and the count of a prompt's tokens."""

from inferproof_reference.call import Answer, Call, Delta, Json, Usage
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.refusals import ApiError
from inferproof_reference.routes.messages.content import Content
from inferproof_reference.routes.messages.request import CountRequest, MessageRequest, read_message
from inferproof_reference.routes.operation import Operation, TextOperation, named_event


class Message(TextOperation):
    terminator = named_event("message_stop", {})

    def __init__(self, call: Call, body: Json) -> None:
        request, self.job = read_message(body, MessageRequest)
        self.call, thinking = call, request.thinking
        self._content = Content(
            thinking_blocks=thinking.type != "disabled", thinking_text=thinking.display != "omitted"
        )
        self._opened, self._refused, self._last = False, False, Delta(0)

    def whole(self, answers: list[Answer]) -> Json:
        self._take(answers[0].as_delta())
        content = [block.whole() for block in self._content.blocks]
        return self._message(content, self.call.usage) | self._ending()

    def events(self, delta: Delta) -> bytes:
        self._take(delta)
        events = b"".join(named_event(*each) for each in self._content.events(delta.finish is not None))
        if self._opened:
            return events
        self._opened = True
        return named_event("message_start", {"message": self._message([], self.call.prompt_usage)}) + events

    def closing(self) -> bytes:
        return named_event("message_delta", {"delta": self._ending(), "usage": _usage(self.call.usage)})

    def failure(self, error: ApiError) -> bytes:
        return named_event("error", error.anthropic_body(self.call.id))

    def _take(self, delta: Delta) -> None:
        self._last, self._refused = delta, self._refused or bool(delta.refusal)
        self._content.add(delta)

    def _message(self, content: list[Json], usage: Usage) -> Json:
        head = {"id": f"msg_{self.call.token}", "type": "message", "role": "assistant", "model": self.call.model}
        return head | {"content": content, "stop_reason": None, "stop_sequence": None, "usage": _usage(usage)}

    def _ending(self) -> Json:
        reason = self._stop_reason()
        return {"stop_reason": reason, "stop_sequence": self._last.stop if reason == "stop_sequence" else None}

    def _stop_reason(self) -> str:
        finish, usage, window = self._last.finish, self.call.usage, self.call.window
        if finish == "content_filter" or self._refused:
            return "refusal"
        if finish == "length":
            at_the_edge = window and usage.total >= window and usage.completion < (self.job.cap or 0)
            return "model_context_window_exceeded" if at_the_edge else "max_tokens"
        if self._content.has_broken_call:  # `input` can only be an object, so the client must be told
            return "schema_enforcement_failed"
        if self._last.stop:
            return "stop_sequence"
        return "tool_use" if finish == "tool_calls" else "end_turn"


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt - usage.cached,
        "cache_creation_input_tokens": 0,  # engines cache by themselves, at no extra price
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.completion,
        "output_tokens_details": {"thinking_tokens": usage.reasoning},
    }


class TokenCount(Operation):
    def __init__(self, call: Call, body: Json) -> None:
        self._call, self._job = call, read_message(body, CountRequest)[1]

    async def answer(self, pipeline: Pipeline) -> Json:
        return {"input_tokens": await pipeline.count(self._call, self._job)}
