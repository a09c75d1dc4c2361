"""A choice's text, wherever its route and mode keep it."""

from inferproof_planted.events import Json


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
