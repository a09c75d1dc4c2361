"""Anthropic's Messages as chat, and back."""

from collections.abc import Iterator
from typing import Any, ClassVar

import orjson

from inferproof_planted.events import Json
from inferproof_planted.reply import messages_error
from inferproof_planted.translation.base import Block, Translation, Untranslatable

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_DELTAS = {"reasoning": ("thinking_delta", "thinking"), "call": ("input_json_delta", "partial_json")}
_SIGNATURE = "planted"


class Messages(Translation):
    renamed: ClassVar = {
        "stop": "stop_sequences",
        "response_format": "output_config.format",
        "reasoning_effort": "thinking",
    }

    def request(self) -> Json:
        asked = self.asked
        if "max_tokens" not in asked or not isinstance(asked.get("stop_sequences", []), list):
            raise Untranslatable
        system = [{"role": "system", "content": _content(asked["system"])}] if asked.get("system") else []
        turns = [message for turn in asked["messages"] for message in _messages(turn)]
        body = self.copied("max_tokens", "stop", "top_k") | {"messages": turns and system + turns}
        if "tools" in asked:
            body["tools"] = [_tool(tool) for tool in asked["tools"]]
        if choice := asked.get("tool_choice"):
            named = choice["type"] == "tool" and {"type": "function", "function": {"name": choice["name"]}}
            body["tool_choice"] = named or _CHOICES[choice["type"]]
            if "disable_parallel_tool_use" in choice:
                body["parallel_tool_calls"] = not choice["disable_parallel_tool_use"]
        if wanted := asked.get("output_config", {}).get("format"):
            schema = {"name": "output", "schema": wanted["schema"], "strict": True}
            body["response_format"] = {"type": wanted["type"], "json_schema": schema}
        if asked.get("thinking", {}).get("type") == "disabled":
            body["reasoning_effort"] = "none"
        return body

    def error(self, error: Json, status: int) -> Json:
        return messages_error(super().error(error, status)["error"], status)

    def result(self) -> Json:
        message = self._message() | self._end() | {"content": [self._block(block) for block in self.blocks]}
        return message | ({"usage": _usage(self.usage)} if self.usage else {})

    def opening(self) -> Iterator[Json]:
        # Chat counts at the end, so the counts all come in message_delta.
        yield {"type": "message_start", "message": self._message() | {"usage": {"input_tokens": 0, "output_tokens": 0}}}

    def block_opened(self, block: Block) -> Iterator[Json]:
        empty: dict[str, Json] = {"call": {"input": {}}, "reasoning": {"signature": ""}}
        content = self._block(block) | empty.get(block.kind, {})
        yield {"type": "content_block_start", "index": block.index, "content_block": content}

    def block_grew(self, block: Block, text: str, logprobs: list[Json]) -> Iterator[Json]:
        kind, field = _DELTAS.get(block.kind, ("text_delta", "text"))
        yield {"type": "content_block_delta", "index": block.index, "delta": {"type": kind, field: text}}

    def block_closed(self, block: Block) -> Iterator[Json]:
        if block.kind == "reasoning":
            delta = {"type": "signature_delta", "signature": _SIGNATURE}
            yield {"type": "content_block_delta", "index": block.index, "delta": delta}
        yield {"type": "content_block_stop", "index": block.index}

    def ending(self) -> Iterator[Json]:
        yield {"type": "message_delta", "delta": self._end()} | ({"usage": _usage(self.usage)} if self.usage else {})
        yield {"type": "message_stop"}

    def failure(self, error: Any) -> Iterator[Json]:
        if not isinstance(error, dict):
            yield {"type": "error", "error": error}
        else:
            yield self.error(error, 400 if error.get("type") == "invalid_request_error" else 500)

    def _message(self) -> Json:
        head = self.head or {}
        own = {"id": f"msg_{head.get('id')}", "type": "message", "role": "assistant", "model": head.get("model")}
        return own | {"content": [], "stop_reason": None, "stop_sequence": None}

    def _end(self) -> Json:
        if self.finish == "stop" and isinstance(self.matched_stop, str):
            return {"stop_reason": "stop_sequence", "stop_sequence": self.matched_stop}
        return {"stop_reason": _STOP_REASONS.get(self.finish, self.finish), "stop_sequence": None}

    def _block(self, block: Block) -> Json:
        if block.kind == "reasoning":
            return {"type": "thinking", "thinking": block.text, "signature": _SIGNATURE}
        if block.kind != "call":
            return {"type": "text", "text": block.text}
        try:
            arguments = orjson.loads(block.text)
        except orjson.JSONDecodeError:
            arguments = {} if self.finish in ("length", "content_filter") else block.text
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}


def _tool(tool: Json) -> Json:
    function = {name: tool[name] for name in ("name", "description", "strict") if name in tool}
    return {"type": "function", "function": function | {"parameters": tool["input_schema"]}}


def _messages(turn: Json) -> Iterator[Json]:
    """A turn's tool results become messages of their own."""
    role, content = turn["role"], turn["content"]
    if role not in ("user", "assistant", "system"):
        raise Untranslatable
    if not isinstance(content, list):
        yield {"role": role, "content": content}
        return
    message: Json = {"role": role, "content": None}
    for block in content:
        match block["type"]:
            case "tool_result":
                result = _content(block.get("content") or "")
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": result}
            case "tool_use":
                function = {"name": block["name"], "arguments": orjson.dumps(block["input"]).decode()}
                message.setdefault("tool_calls", []).append(
                    {"id": block["id"], "type": "function", "function": function}
                )
            case "thinking":
                message["reasoning_content"] = block["thinking"]
            case "redacted_thinking":
                pass
            case _:
                message["content"] = [*(message["content"] or []), _part(block)]
    if message["content"] or "tool_calls" in message or not content:
        yield message


def _content(content: Any) -> Any:
    return [_part(block) for block in content] if isinstance(content, list) else content


def _part(block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    if block["type"] != "image":
        raise Untranslatable
    source = block["source"]
    url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _usage(usage: Json) -> Json:
    """`input_tokens` leaves out what was read from the cache."""
    prompt = usage.get("prompt_tokens")
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return {
        "input_tokens": prompt - cached if isinstance(prompt, int) else prompt,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": usage.get("completion_tokens"),
    }
