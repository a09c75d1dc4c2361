"""A response's output items, built from deltas, with the events that tell a stream's reader of each step."""

from collections.abc import Iterator

from inferproof_reference.call import Delta, Json
from inferproof_reference.routes.operation import Event
from inferproof_reference.routes.responses.tools import Tools, custom_input

# For each kind of text: the item that holds it, the prefix of that item's id, and the part's field.
PARTS = {
    "reasoning_text": ("reasoning", "rs", "text"),
    "output_text": ("message", "msg", "text"),
    "refusal": ("message", "msg", "refusal"),
}


class Output:
    def __init__(self, token: str, tools: Tools) -> None:
        self.items: list[Json] = []
        self._token, self._tools = token, tools
        self._text_item: int | None = None  # the one that is open; calls stay open to the end, as they may interleave
        self._calls: list[int] = []
        self._custom_arguments: dict[int, str] = {}  # a custom tool's text is inside them, so it is sent at the end

    def add(self, delta: Delta) -> Iterator[Event]:
        if delta.reasoning:
            yield from self._add_text("reasoning_text", delta.reasoning, [])
        if delta.text or delta.logprobs or (delta.finish and not (self.items or delta.tool_calls or delta.refusal)):
            yield from self._add_text("output_text", delta.text, delta.logprobs or [])
        if delta.refusal:
            yield from self._add_text("refusal", delta.refusal, [])
        for fragment in delta.tool_calls or ():
            yield from self._add_to_call(fragment)
        if delta.finish:
            status = "completed" if delta.finish in ("stop", "tool_calls") else "incomplete"
            yield from self._close_calls(status)
            yield from self._close_text(status)

    def _open(self, kind: str, prefix: str, fields: Json) -> Event:
        index = len(self.items)
        self.items.append({"id": f"{prefix}_{self._token}{index}", "type": kind, "status": "in_progress", **fields})
        return "response.output_item.added", {"output_index": index, "item": self.items[index]}

    def _place(self, index: int) -> Json:
        return {"item_id": self.items[index]["id"], "output_index": index}

    def _add_text(self, kind: str, text: str, logprobs: list[Json]) -> Iterator[Event]:
        item_type, prefix, field = PARTS[kind]
        if self._text_item is None or self.items[self._text_item]["content"][0]["type"] != kind:
            yield from self._close_text("completed")
            self._text_item = len(self.items)
            own: Json = {"summary": []} if item_type == "reasoning" else {"role": "assistant"}
            yield self._open(item_type, prefix, own | {"content": []})
            part: Json = {"type": kind, field: ""}
            if kind == "output_text":
                part |= {"annotations": [], "logprobs": []}
            self.items[-1]["content"].append(part)
            yield "response.content_part.added", self._place(self._text_item) | {"content_index": 0, "part": part}
        part = self.items[self._text_item]["content"][0]
        part[field] += text
        change: Json = {"content_index": 0, "delta": text}
        if kind == "output_text":
            part["logprobs"] += logprobs
            change["logprobs"] = logprobs
        if text or logprobs:
            yield f"response.{kind}.delta", self._place(self._text_item) | change

    def _close_text(self, status: str) -> Iterator[Event]:
        index, self._text_item = self._text_item, None
        if index is not None:
            part, place = self.items[index]["content"][0], self._place(index) | {"content_index": 0}
            whole = {name: part[name] for name in ("text", "refusal", "logprobs") if name in part}
            yield f"response.{part['type']}.done", place | whole
            yield "response.content_part.done", place | {"part": part}
            yield self._close(index, status)

    def _add_to_call(self, fragment: Json) -> Iterator[Event]:
        function = fragment["function"]
        if "id" in fragment:
            yield from self._close_text("completed")
            self._calls.append(len(self.items))
            origin = self._tools.origin(function["name"])
            fields = {"call_id": fragment["id"], "name": origin.name}
            if origin.namespace:
                fields["namespace"] = origin.namespace
            if origin.custom:
                self._custom_arguments[len(self.items)] = ""
                yield self._open("custom_tool_call", "ctc", fields | {"input": ""})
            else:
                yield self._open("function_call", "fc", fields | {"arguments": ""})
        index = self._calls[fragment["index"]]
        if index in self._custom_arguments:
            self._custom_arguments[index] += function["arguments"]
        elif function["arguments"]:
            self.items[index]["arguments"] += function["arguments"]
            yield "response.function_call_arguments.delta", self._place(index) | {"delta": function["arguments"]}

    def _close_calls(self, status: str) -> Iterator[Event]:
        for index in self._calls:
            if index in self._custom_arguments:
                text = self.items[index]["input"] = custom_input(self._custom_arguments[index])
                yield "response.custom_tool_call_input.delta", self._place(index) | {"delta": text}
                yield "response.custom_tool_call_input.done", self._place(index) | {"input": text}
            else:
                whole = {name: self.items[index][name] for name in ("name", "arguments")}
                yield "response.function_call_arguments.done", self._place(index) | whole
            yield self._close(index, status if index == len(self.items) - 1 else "completed")

    def _close(self, index: int, status: str) -> Event:
        self.items[index]["status"] = status
        return "response.output_item.done", {"output_index": index, "item": self.items[index]}
