"""A chat choice's tool calls, whole or in fragments."""

from inferproof_planted.bodies import objects_in
from inferproof_planted.choices import choices_of, message_of
from inferproof_planted.events import Json


def calls_of(choice: Json) -> list[Json]:
    """To read or edit; empty where there are none."""
    return message_of(choice).get("tool_calls") or []


def fragments_of(chunks: list[Json]) -> list[list[Json]]:
    """The fragments of each streamed call."""
    calls: dict[tuple[int, int], list[Json]] = {}
    for choice in choices_of(*chunks):
        for fragment in calls_of(choice):
            calls.setdefault((choice["index"], fragment["index"]), []).append(fragment)
    return list(calls.values())


def functions_in(body: Json) -> list[Json]:
    return [tool["function"] for tool in objects_in(body, "tools") if isinstance(tool.get("function"), dict)]
