"""How an Output looks on the wire, for chat and for legacy completions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

import tiktoken

from inferproof_reference.engines.simulated.generation import CallFragment, Output
from inferproof_reference.engines.simulated.model import Drawn
from inferproof_reference.engines.simulated.parameters import Json


class Shape(Protocol):
    id_prefix: str
    whole_object: str
    chunk_object: str

    def whole(self, output: Output) -> Json: ...

    def chunks(self, output: Output) -> list[Json]: ...


class ChatShape:
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, encoding: tiktoken.Encoding, reasoning_field: str, top_logprobs: int | None) -> None:
        self._encoding, self._reasoning_field, self._top_logprobs = encoding, reasoning_field, top_logprobs
        self._begun: set[int] = set()

    def whole(self, output: Output) -> Json:
        message: Json = {"role": "assistant", "content": None if output.calls else output.content, "refusal": None}
        if output.reasoning:
            message[self._reasoning_field] = output.reasoning
        if output.calls:
            message["tool_calls"] = [_call(fragment) for fragment in output.calls]
        return self._choice(output, "message", message)

    def chunks(self, output: Output) -> list[Json]:
        delta: Json = {}
        if output.reasoning:
            delta[self._reasoning_field] = output.reasoning
        if output.content:
            delta["content"] = output.content
        if output.calls:
            delta["tool_calls"] = [{"index": fragment.index, **_call(fragment)} for fragment in output.calls]
        chunks = [self._choice(output, "delta", delta)]
        if output.choice not in self._begun:
            self._begun.add(output.choice)
            opening = {"role": "assistant", "content": None if output.calls else ""}
            chunks.insert(0, self._choice(Output(output.choice), "delta", opening))
        return chunks

    def _choice(self, output: Output, key: str, value: Json) -> Json:
        logprobs = None
        if self._top_logprobs is not None and (output.content_tokens or key == "message"):
            logprobs = {"content": [self._entry(drawn) for drawn in output.content_tokens], "refusal": None}
        choice = {"index": output.choice, key: value, "logprobs": logprobs, "finish_reason": output.finish_reason}
        return choice | {"stop_reason": output.stop} if output.stop else choice  # as vLLM tells it

    def _entry(self, drawn: Drawn) -> Json:
        def describe(token: int) -> Json:
            spelt = list(self._encoding.decode_single_token_bytes(token))
            return {"token": _token_text(self._encoding, token), "logprob": drawn.among.logprob(token), "bytes": spelt}

        best = drawn.among.tokens[: self._top_logprobs]
        return {**describe(drawn.token), "top_logprobs": [describe(token) for token in best]}


class LegacyShape:
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(
        self, encoding: tiktoken.Encoding, echoes: Sequence[tuple[str, Iterable[Drawn]]], top_logprobs: int | None
    ) -> None:
        self._encoding, self._top_logprobs = encoding, top_logprobs
        self._echoes = dict(enumerate(echoes))
        self._offsets = Counter[int]()

    def whole(self, output: Output) -> Json:
        echo, scored = self._echoes.pop(output.choice, ("", ()))
        logprobs = None
        if self._top_logprobs is not None:
            logprobs = self._logprobs(output.choice, [*scored, *output.content_tokens])
            if echo:  # nothing predicts the first token
                logprobs["token_logprobs"][0] = logprobs["top_logprobs"][0] = None
        text = echo + output.content
        return {"index": output.choice, "text": text, "logprobs": logprobs, "finish_reason": output.finish_reason}

    def chunks(self, output: Output) -> list[Json]:
        return [self.whole(output)]

    def _logprobs(self, choice: int, tokens: list[Drawn]) -> Json:
        columns: Json = {"tokens": [], "token_logprobs": [], "top_logprobs": [], "text_offset": []}
        for token, among in tokens:
            best = among.tokens[: self._top_logprobs]
            columns["tokens"].append(_token_text(self._encoding, token))
            columns["token_logprobs"].append(among.logprob(token))
            columns["top_logprobs"].append({_token_text(self._encoding, each): among.logprob(each) for each in best})
            columns["text_offset"].append(self._offsets[choice])
            spelt = self._encoding.decode_single_token_bytes(token)
            self._offsets[choice] += sum(byte & 0xC0 != 0x80 for byte in spelt)  # bytes that begin a character
        return columns


def _call(fragment: CallFragment) -> Json:
    if not fragment.id:
        return {"function": {"arguments": fragment.arguments}}
    return {"id": fragment.id, "type": "function", "function": {"name": fragment.name, "arguments": fragment.arguments}}


def _token_text(encoding: tiktoken.Encoding, token: int) -> str:
    return encoding.decode_single_token_bytes(token).decode(errors="backslashreplace")
