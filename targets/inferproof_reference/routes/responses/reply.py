"""The response object, whole or as numbered events."""

import itertools
import time

from inferproof_reference.call import Answer, Call, Delta, Json
from inferproof_reference.refusals import ApiError
from inferproof_reference.routes.operation import TextOperation, named_event
from inferproof_reference.routes.responses.output import Output
from inferproof_reference.routes.responses.request import read_response

INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
ECHOED = {
    *("instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning", "temperature"),
    *("tool_choice", "top_logprobs", "top_p", "truncation"),
}


class Response(TextOperation):
    terminator = b""

    def __init__(self, call: Call, body: Json) -> None:
        request, tools, self.job = read_response(body)
        self.call, self._output = call, Output(call.token, tools)
        self._echo = request.model_dump(include=ECHOED) | {"text": {"format": request.text.format or {"type": "text"}}}
        self._echo["tools"] = tools.offered
        self._numbers = itertools.count()
        self._opened, self._finish = False, ""

    def whole(self, answers: list[Answer]) -> Json:
        answer = answers[0]
        for _ in self._output.add(answer.as_delta()):  # the items are wanted, not the events
            pass
        self._finish = answer.finish or ""
        return self._finished()

    def events(self, delta: Delta) -> bytes:
        self._finish = delta.finish or ""
        return self._opening() + b"".join(self._event(*each) for each in self._output.add(delta))

    def closing(self) -> bytes:
        response = self._finished()
        return self._event(f"response.{response['status']}", {"response": response})

    def failure(self, error: ApiError) -> bytes:
        # The SDK raises on the nested error; other clients read the flat fields.
        flat = {"code": error.code, "message": error.message, "param": error.param}
        return self._opening() + self._event("error", flat | error.body())

    def _opening(self) -> bytes:
        if self._opened:
            return b""
        self._opened, fields = True, {"response": self._response("in_progress")}
        return self._event("response.created", fields) + self._event("response.in_progress", fields)

    def _event(self, kind: str, fields: Json) -> bytes:
        return named_event(kind, {"sequence_number": next(self._numbers), **fields})

    def _finished(self) -> Json:
        usage, reason = self.call.usage, INCOMPLETE.get(self._finish)
        return self._response("incomplete" if reason else "completed") | {
            "completed_at": None if reason else int(time.time()),
            "incomplete_details": reason and {"reason": reason},
            "usage": {
                "input_tokens": usage.prompt,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
                "output_tokens": usage.completion,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
                "total_tokens": usage.total,
            },
        }

    def _response(self, status: str) -> Json:
        call = self.call
        head = {"id": f"resp_{call.token}", "object": "response", "created_at": call.created, "model": call.model}
        unset = dict.fromkeys(["error", "incomplete_details", "previous_response_id", "usage"])
        return head | {"status": status, "output": self._output.items, "store": False} | unset | self._echo
