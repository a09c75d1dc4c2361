"""Responses as chat, and back."""

import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

from inferproof_planted.events import Json
from inferproof_planted.translation.base import Block, Translation, Untranslatable, without

_STATEFUL = {"previous_response_id", "conversation", "background", "prompt"}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_PARTS = {"reasoning": "reasoning_text", "text": "output_text", "refusal": "refusal"}
_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": {"effort": None},
    "temperature": 1.0,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
}


class Responses(Translation):
    renamed: ClassVar = {
        "messages": "input",
        "max_tokens": "max_output_tokens",
        "response_format": "text.format",
        "reasoning_effort": "reasoning.effort",
    }

    def __init__(self, asked: Json) -> None:
        super().__init__(asked)
        self._numbers = itertools.count()

    def request(self) -> Json:
        asked = self.asked
        if _STATEFUL & set(asked) or asked.get("truncation", "disabled") != "disabled":
            raise Untranslatable
        body = self.copied("max_tokens", "parallel_tool_calls", "tool_choice") | {"messages": _messages(asked)}
        if "tools" in asked:
            # Beside a function, a coding agent's other tools are left out, so that it too meets the hook.
            tools = [tool for tool in asked["tools"] if tool["type"] == "function"] or asked["tools"]
            body["tools"] = [_nested(tool, "function") for tool in tools]
        if isinstance(choice := asked.get("tool_choice"), dict):
            body["tool_choice"] = _nested(choice, "function")
        if wanted := asked.get("text", {}).get("format"):
            body["response_format"] = _nested(wanted, "json_schema") if wanted["type"] == "json_schema" else wanted
        if effort := asked.get("reasoning", {}).get("effort"):
            body["reasoning_effort"] = effort
        if "message.output_text.logprobs" in asked.get("include", []):
            body |= {"logprobs": True, "top_logprobs": asked.get("top_logprobs", 0)}
        return body

    def result(self) -> Json:
        reason = _INCOMPLETE.get(self.finish)
        return self._response("incomplete" if reason else "completed") | {
            "output": [self._item(block) for block in self.blocks],
            "incomplete_details": reason and {"reason": reason},
            "usage": self.usage and _usage(self.usage),
        }

    def opening(self) -> Iterator[Json]:
        for kind in ("created", "in_progress"):
            yield self._event(kind, response=self._response("in_progress"))

    def block_opened(self, block: Block) -> Iterator[Json]:
        empty: Json = {} if block.kind == "call" else {"content": []}
        item = self._item(block) | {"status": "in_progress"} | empty
        yield self._event("output_item.added", output_index=block.index, item=item)
        if block.kind != "call":
            yield self._event("content_part.added", **self._place(block), part=_part(block))

    def block_grew(self, block: Block, text: str, logprobs: list[Json]) -> Iterator[Json]:
        kind = _PARTS.get(block.kind, "function_call_arguments")
        scores = {"logprobs": logprobs} if block.kind == "text" else {}
        yield self._event(f"{kind}.delta", **self._place(block), delta=text, **scores)

    def block_closed(self, block: Block) -> Iterator[Json]:
        place = self._place(block)
        if block.kind == "call":
            yield self._event("function_call_arguments.done", **place, name=block.name, arguments=block.text)
        else:
            yield self._event(f"{_PARTS[block.kind]}.done", **place, **without(_part(block), "type", "annotations"))
            yield self._event("content_part.done", **place, part=_part(block))
        yield self._event("output_item.done", output_index=block.index, item=self._item(block))

    def ending(self) -> Iterator[Json]:
        if self.finish:
            response = self.result()
            yield self._event(response["status"], response=response)

    def failure(self, error: Any) -> Iterator[Json]:
        flat = {name: error.get(name) for name in ("code", "message", "param")} if isinstance(error, dict) else {}
        yield {"type": "error", "sequence_number": next(self._numbers), **flat, "error": error}

    def _event(self, kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}

    def _place(self, block: Block) -> Json:
        place = {"item_id": f"item_{self.token}{block.index}", "output_index": block.index}
        return place if block.kind == "call" else place | {"content_index": 0}

    def _item(self, block: Block) -> Json:
        cut = self.finish in _INCOMPLETE and block is self.blocks[-1]
        item = {"id": self._place(block)["item_id"], "status": "incomplete" if cut else "completed"}
        if block.kind == "call":
            return item | {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.text}
        if block.kind == "reasoning":
            return item | {"type": "reasoning", "summary": [], "content": [_part(block)]}
        return item | {"type": "message", "role": "assistant", "content": [_part(block)]}

    def _response(self, status: str) -> Json:
        head = self.head or {}
        return {
            "id": f"resp_{head.get('id')}",
            "object": "response",
            "created_at": head.get("created"),
            "model": head.get("model"),
            "status": status,
            "output": [],
            "store": False,
            **dict.fromkeys(("error", "incomplete_details", "previous_response_id", "usage")),
            **{name: self.asked.get(name, usual) for name, usual in _ECHOED.items()},
        }


def _nested(flat: Json, kind: str) -> Json:
    if flat["type"] != kind:
        raise Untranslatable
    return {"type": kind, kind: without(flat, "type")}


def _messages(asked: Json) -> list[Json]:
    said = asked["input"]
    if not said:
        return []
    messages = [{"role": "system", "content": asked["instructions"]}] if asked.get("instructions") else []
    for item in [{"role": "user", "content": said}] if isinstance(said, str) else said:
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": _content(item["content"])})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _content(item["output"])})
            case "reasoning":
                pass
            case _:
                raise Untranslatable
    return messages


def _content(content: Any) -> Any:
    return [_asked_part(part) for part in content] or "" if isinstance(content, list) else content


def _asked_part(part: Json) -> Json:
    if part["type"] == "input_image":
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    field = {"input_text": "text", "output_text": "text", "refusal": "refusal"}[part["type"]]
    return {"type": "text", "text": part[field]}


def _part(block: Block) -> Json:
    part: Json = {"type": _PARTS[block.kind], "refusal" if block.kind == "refusal" else "text": block.text}
    return part | {"annotations": [], "logprobs": block.logprobs} if block.kind == "text" else part


def _usage(usage: Json) -> Json:
    given, made = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens_details") or {}
    return {
        "input_tokens": usage.get("prompt_tokens"),
        "input_tokens_details": {"cached_tokens": given.get("cached_tokens", 0), "cache_write_tokens": 0},
        "output_tokens": usage.get("completion_tokens"),
        "output_tokens_details": {"reasoning_tokens": made.get("reasoning_tokens", 0)},
        "total_tokens": usage.get("total_tokens"),
    }
