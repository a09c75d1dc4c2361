"""Finding objects in a request, a reply or a list of events, any of which may be invalid."""

from collections.abc import Iterator
from typing import Any

from inferproof_planted.events import Json


def objects_in(body: Json, name: str) -> list[Json]:
    """The objects in the list of this name."""
    value = body.get(name)
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def nested_objects(value: Any) -> Iterator[Json]:
    """Every object, at any depth."""
    if isinstance(value, dict):
        yield value
    for inner in list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nested_objects(inner)


def of_type(value: Any, kind: str) -> list[Json]:
    return [one for one in nested_objects(value) if one.get("type") == kind]


def drop_type(events: list[Json], kind: str) -> None:
    events[:] = [event for event in events if event.get("type") != kind]
