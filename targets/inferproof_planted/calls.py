"""A chat choice's tool calls, whole or in fragments."""

from inferproof_planted.choices import message_of
from inferproof_planted.events import Json


def calls_of(choice: Json) -> list[Json]:
    """To read or edit; empty where there are none."""
    return message_of(choice).get("tool_calls") or []


def fragments_of(chunks: list[Json]) -> list[list[Json]]:
    """The fragments of each streamed call."""
    calls: dict[tuple[int, int], list[Json]] = {}
    for choice in (choice for chunk in chunks for choice in chunk.get("choices") or []):
        for fragment in calls_of(choice):
            calls.setdefault((choice["index"], fragment["index"]), []).append(fragment)
    return list(calls.values())


def objects_in(body: Json, name: str) -> list[Json]:
    """The objects in a request's list, which may be invalid."""
    value = body.get(name)
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def functions_in(body: Json) -> list[Json]:
    return [tool["function"] for tool in objects_in(body, "tools") if isinstance(tool.get("function"), dict)]
