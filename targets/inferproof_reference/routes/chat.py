"""POST /v1/chat/completions"""

import orjson

from inferproof_reference.call import Answer, Call, Delta, Json
from inferproof_reference.routes.chat_request import read_chat
from inferproof_reference.routes.operation import ChoicesOperation


class Chat(ChoicesOperation):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, call: Call, body: Json) -> None:
        request, self.job = read_chat(body)
        self.call, self.include_usage, self._wants_logprobs = call, request.include_usage, request.logprobs
        self._opened: dict[int, tuple[bytes, bytes]] = {}  # by choice: what stands around the text of a chunk

    def choice(self, index: int, answer: Answer) -> Json:
        content = answer.text or (None if answer.tool_calls or answer.refusal else "")
        message: Json = {"role": "assistant", "content": content, "refusal": answer.refusal or None}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        if answer.tool_calls:
            message["tool_calls"] = answer.tool_calls
        logprobs = {"content": answer.logprobs or [], "refusal": None} if self._wants_logprobs else None
        return {"index": index, "message": message, "logprobs": logprobs, "finish_reason": answer.finish}

    def events(self, delta: Delta) -> bytes:
        if delta.is_plain_text and delta.index in self._opened:  # as nearly every token is
            return orjson.dumps(delta.text).join(self._opened[delta.index])
        events = b""
        for index in range(len(self._opened), delta.index + 1):  # the SDK needs choices to open in order
            before, _, after = self._chunk(index, {"content": ""}).rpartition(b'""')
            self._opened[index] = before, after
            has_text = index == delta.index and not delta.tool_calls
            events += self._chunk(index, {"role": "assistant", "content": "" if has_text else None})
        change: Json = {"content": delta.text} if delta.text else {}
        if delta.reasoning:
            change["reasoning_content"] = delta.reasoning
        if delta.refusal:
            change["refusal"] = delta.refusal
        if delta.tool_calls:
            change["tool_calls"] = delta.tool_calls
        if delta.logprobs:
            events += self._chunk(delta.index, change, {"content": delta.logprobs, "refusal": None})
        elif change:
            events += self._chunk(delta.index, change)
        if delta.finish:
            events += self._chunk(delta.index, {}, finish=delta.finish)
        return events

    def _chunk(self, index: int, change: Json, logprobs: Json | None = None, finish: str | None = None) -> bytes:
        return self.chunk({"index": index, "delta": change, "logprobs": logprobs, "finish_reason": finish})
