"""A message's content blocks, built from deltas, with the events that tell a stream's reader of each step."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from inferproof_reference.call import Delta, Json, json_object
from inferproof_reference.routes.operation import Event

# For each type of block: the type of its deltas, and their field.
DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


@dataclass(slots=True)
class Block:
    start: Json
    written: str = ""  # the text, the thoughts or the arguments
    unsent: str = ""

    @property
    def type(self) -> str:
        return str(self.start["type"])

    @property
    def signature(self) -> str:
        """Clients need one to send the block back. It proves nothing, and is not checked."""
        return base64.b64encode(hashlib.sha256(orjson.dumps(self.written)).digest()).decode()

    def whole(self) -> Json:
        if self.type == "tool_use":
            return self.start | {"input": json_object(self.written) or {}}
        signed = {"signature": self.signature} if self.type == "thinking" else {}
        return self.start | {self.type: self.written} | signed


class Content:
    """One block is open at a time. An engine may interleave its calls, so later blocks wait for an unfinished call."""

    def __init__(self, *, thinking_blocks: bool, thinking_text: bool) -> None:
        self.blocks: list[Block] = []
        self._thinking_blocks, self._thinking_text = thinking_blocks, thinking_text
        self._calls: list[Block] = []
        self._started = self._stopped = 0

    @property
    def has_broken_call(self) -> bool:
        return any(json_object(call.written or "{}") is None for call in self._calls)

    def add(self, delta: Delta) -> None:
        if delta.reasoning and self._thinking_blocks:
            thoughts = delta.reasoning if self._thinking_text else ""
            self._write(self._last({"type": "thinking", "thinking": "", "signature": ""}), thoughts)
        if delta.text or delta.refusal:
            self._write(self._last({"type": "text", "text": ""}), delta.text + delta.refusal)
        for fragment in delta.tool_calls or ():
            function = fragment["function"]
            if "id" in fragment:
                call = Block({"type": "tool_use", "id": fragment["id"], "name": function["name"], "input": {}})
                self._calls.append(call)
                self.blocks.append(call)
            self._write(self._calls[fragment["index"]], function["arguments"])

    def _last(self, start: Json) -> Block:
        if not self.blocks or self.blocks[-1].type != start["type"]:
            self.blocks.append(Block(start))
        return self.blocks[-1]

    def _write(self, block: Block, text: str) -> None:
        block.written += text
        block.unsent += text

    def events(self, finished: bool) -> Iterator[Event]:
        """What can be told since the last time."""
        while self._stopped < len(self.blocks):
            index, block = self._stopped, self.blocks[self._stopped]
            if self._started == index:
                self._started += 1
                yield "content_block_start", {"index": index, "content_block": block.start}
            if block.unsent:
                (kind, field), text, block.unsent = DELTAS[block.type], block.unsent, ""
                yield "content_block_delta", {"index": index, "delta": {"type": kind, field: text}}
            if not finished and (
                block is self.blocks[-1] or (block.type == "tool_use" and json_object(block.written) is None)
            ):
                return
            if block.type == "thinking":
                signature = {"type": "signature_delta", "signature": block.signature}
                yield "content_block_delta", {"index": index, "delta": signature}
            self._stopped += 1
            yield "content_block_stop", {"index": index}
