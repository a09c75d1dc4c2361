"""Choices, and their text wherever the route and mode keep it."""

from inferproof_planted.events import Event, Json


def choices_of(*events: Event) -> list[Json]:
    """Those of whole replies or of chunks. An event that is only bytes has none."""
    return [choice for event in events if isinstance(event, dict) for choice in event.get("choices") or []]


def message_of(choice: Json) -> Json:
    """The message or delta, to read or edit; empty for a legacy completion."""
    message: Json = choice["message"] if "message" in choice else choice.get("delta", {})
    return message


def text_of(choice: Json) -> str:
    return choice.get("text") or message_of(choice).get("content") or ""


def set_text(choice: Json, text: str) -> None:
    if "text" in choice:
        choice["text"] = text
    else:
        message_of(choice)["content"] = text
