"""The pictures in a chat request."""

from collections.abc import Iterable

from inferproof_planted.call import Call
from inferproof_planted.events import Json


def turns(call: Call) -> list[Json]:
    """Those whose content is a list of parts."""
    return [turn for turn in call.messages if isinstance(turn.get("content"), list)]


def pictures(call: Call, role: str | None = None) -> list[Json]:
    parts = (part for turn in turns(call) if role in (None, turn.get("role")) for part in turn["content"])
    return [part for part in parts if isinstance(part, dict) and isinstance(part.get("image_url"), dict)]


def url_of(picture: Json) -> str:
    return str(picture["image_url"].get("url"))


def write_over(parts: Iterable[Json], text: str = "") -> None:
    for part in parts:
        part.clear()
        part.update(type="text", text=text)
