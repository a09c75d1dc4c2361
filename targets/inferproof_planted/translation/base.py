"""What both translations share: chat's one message, gathered into a run of blocks."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import orjson

from inferproof_planted.choices import message_of
from inferproof_planted.events import Json

BlockKind = Literal["reasoning", "text", "refusal", "call"]


class Untranslatable(Exception):
    """Chat has no words for this request."""


@dataclass
class Block:
    kind: BlockKind
    index: int
    text: str = ""  # of a call: its arguments
    id: Any = None
    name: Any = None
    logprobs: list[Json] = field(default_factory=list)


class Translation(ABC):
    """One call. A stream's events are made as its chunks come; a whole reply is read as a stream of one chunk."""

    renamed: ClassVar[dict[str, str]]  # chat's name of a field, and the route's

    def __init__(self, asked: Json) -> None:
        self.asked, self.token = asked, uuid.uuid4().hex
        self.blocks: list[Block] = []
        self.head: Json | None = None  # the first chunk
        self.usage: Json | None = None
        self.finish: Any = None
        self.matched_stop: Any = None
        self._open: Block | None = None
        self._calls: dict[Any, Block] = {}

    @abstractmethod
    def request(self) -> Json: ...

    @abstractmethod
    def result(self) -> Json:
        """The whole reply."""

    @abstractmethod
    def opening(self) -> Iterator[Json]: ...

    @abstractmethod
    def block_opened(self, block: Block) -> Iterator[Json]: ...

    @abstractmethod
    def block_grew(self, block: Block, text: str, logprobs: list[Json]) -> Iterator[Json]: ...

    @abstractmethod
    def block_closed(self, block: Block) -> Iterator[Json]: ...

    @abstractmethod
    def ending(self) -> Iterator[Json]: ...

    @abstractmethod
    def failure(self, error: Any) -> Iterator[Json]: ...

    def copied(self, *names: str) -> Json:
        """The chat fields that differ from the route's in name at most."""
        own = {name: self.renamed.get(name, name) for name in ("model", "stream", "temperature", "top_p", *names)}
        body = {name: self.asked[theirs] for name, theirs in own.items() if theirs in self.asked}
        return body | ({"stream_options": {"include_usage": True}} if body.get("stream") is True else {})

    def error(self, error: Json, status: int) -> Json:
        """The error's body, which points at the caller's own field."""
        param = error.get("param")
        if isinstance(param, str) and (own := self.renamed.get(param.partition("[")[0].partition(".")[0])):
            error = error | {"param": own}
            if isinstance(error.get("message"), str):
                error["message"] = error["message"].replace(repr(param), repr(own))
        return {"error": error}

    def whole(self, body: Json) -> Json:
        for choice in body["choices"]:
            for index, call in enumerate(message_of(choice).get("tool_calls") or []):
                call["index"] = index
        list(self.events(body))
        return self.result()

    def events(self, chunk: Json) -> Iterator[Json]:
        self.usage = chunk.get("usage") or self.usage
        if self.head is None:
            self.head = chunk
            yield from self.opening()
        for choice in (chunk.get("choices") or [])[:1]:
            yield from self._add_message(message_of(choice), (choice.get("logprobs") or {}).get("content") or [])
            if choice.get("finish_reason"):
                self.finish, self.matched_stop = choice["finish_reason"], choice.get("stop_reason")
                yield from self._close()

    def closing(self) -> Iterator[Json]:
        if self.head is not None:
            yield from self._close()
            yield from self.ending()

    def _add_message(self, message: Json, logprobs: list[Json]) -> Iterator[Json]:
        yield from self._add_text("reasoning", message.get("reasoning_content") or message.get("reasoning"), [])
        yield from self._add_text("text", message.get("content"), logprobs)
        yield from self._add_text("refusal", message.get("refusal"), [])
        for fragment in message.get("tool_calls") or []:
            function, key = fragment.get("function") or {}, fragment.get("index")
            if key not in self._calls:
                self._calls[key] = Block("call", len(self.blocks), id=fragment.get("id"), name=function.get("name"))
                yield from self._start(self._calls[key])
            if arguments := function.get("arguments"):
                text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
                self._calls[key].text += text
                yield from self.block_grew(self._calls[key], text, [])

    def _add_text(self, kind: BlockKind, text: str | None, logprobs: list[Json]) -> Iterator[Json]:
        if text or logprobs:
            if self._open is None or self._open.kind != kind:
                yield from self._start(Block(kind, len(self.blocks)))
            block = self.blocks[-1]
            block.text += text or ""
            block.logprobs = block.logprobs + logprobs
            yield from self.block_grew(block, text or "", logprobs)

    def _start(self, block: Block) -> Iterator[Json]:
        yield from self._close()
        self._open = block
        self.blocks.append(block)
        yield from self.block_opened(block)

    def _close(self) -> Iterator[Json]:
        block, self._open = self._open, None
        if block is not None:
            yield from self.block_closed(block)


def without(table: Json, *names: str) -> Json:
    return {name: value for name, value in table.items() if name not in names}
