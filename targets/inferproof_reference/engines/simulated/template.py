"""The chat template: messages and tools as the one text that the model reads."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from inferproof_reference.engines.simulated.vision import placeholder

Message = Mapping[str, Any]


def render(messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] | None) -> str:
    turns = [f"tools: {json.dumps(tools, ensure_ascii=False, sort_keys=True)}\n"] if tools else []
    for message in messages:
        role = "system" if message["role"] == "developer" else message["role"]
        calls = [call["function"] for call in message.get("tool_calls") or []]
        called = "".join(f"{call['name']}({call['arguments']})" for call in calls)
        thoughts = message.get("reasoning_content") or message.get("reasoning")
        thought = f"<think>{thoughts}</think>" if thoughts else ""
        turns.append(f"{role}:\n{thought}{_shown(message)}{called}\n")
    return "".join(turns) + "assistant:\n"


def _shown(message: Message) -> str:
    if not isinstance(message.get("content"), list):
        return text_of(message)
    return "".join(
        placeholder(part["image_url"]["url"]) if part["type"] == "image_url" else text_of({"content": [part]})
        for part in message["content"]
    )


def text_of(message: Message) -> str:
    """The same text whether the content is a string or a list of parts."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)
