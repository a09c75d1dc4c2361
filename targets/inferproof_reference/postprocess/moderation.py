"""Moderation of prompts and of output, whichever classifier judges them."""

import abc
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from inferproof_reference.call import Conversation, Prompt
from inferproof_reference.refusals import ApiError, invalid
from inferproof_reference.tokenizer.templates import text_of

# Beside format and control characters: fillers, variation selectors and the like, which draw nothing.
BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
PART_KINDS = {"image_url": "images", "input_audio": "audio", "file": "files"}
SEGMENT_CHARS = 240
SEGMENT_END = re.compile(r"[.!?]\s|[\n。！？]")


@dataclass(frozen=True, slots=True)
class Verdict:
    scores: dict[str, float]
    flagged: frozenset[str]


class Screen(Protocol):
    """Passes on the part of a stream that is known to be allowed."""

    @property
    def blocked(self) -> bool: ...

    def ignores(self, text: str) -> bool:
        """Whether the text can go by without being fed."""

    async def feed(self, text: str, last: bool) -> str: ...


class Classifier(abc.ABC):
    name: str

    @abc.abstractmethod
    async def classify(self, texts: list[str]) -> list[Verdict]: ...

    async def classify_picture(self, url: str, param: str) -> Verdict:
        raise unscreenable("images", param)

    def screen(self) -> Screen:
        return SentenceScreen(self)

    async def allows(self, texts: list[str]) -> bool:
        return not any(verdict.flagged for verdict in await self.classify([visible(text) for text in texts]))


def is_invisible(character: str) -> bool:
    return not character.isspace() and (
        unicodedata.category(character) in ("Cf", "Cc") or bool(BLANKS.match(character))
    )


def visible(text: str) -> str:
    """An invisible character inside a word would hide it from a model that scores text."""
    return text.translate(dict.fromkeys(ord(character) for character in set(text) if is_invisible(character)))


def unscreenable(kind: str, param: str) -> ApiError:
    advice = f"Send text, or have the gateway's operator add {kind!r} to moderation.unscreened."
    message = f"This endpoint does not support {kind.replace('_', ' ')}, since its filter cannot read them. {advice}"
    return invalid(message, param, "unsupported_value", "postprocess")


class SentenceScreen:
    """A score needs context, so output is held a sentence at a time and judged with the text just before it.

    The cuts depend on the text alone, which gives streamed and unstreamed replies the same result.
    """

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._held = self._before = ""
        self.blocked = False

    def ignores(self, text: str) -> bool:
        return False

    async def feed(self, text: str, last: bool) -> str:
        self._held += text
        allowed = ""
        while end := self._segment_end(last):
            segment, self._held = self._held[:end], self._held[end:]
            if segment.strip() and not await self._classifier.allows([self._before + segment]):
                self.blocked = True
                break
            allowed += segment
            self._before = (self._before + segment)[-SEGMENT_CHARS:]
        return allowed

    def _segment_end(self, last: bool) -> int:
        if sentence := SEGMENT_END.search(self._held, 0, SEGMENT_CHARS):
            return sentence.end()
        if len(self._held) >= SEGMENT_CHARS:
            return self._held.rfind(" ", 0, SEGMENT_CHARS) + 1 or SEGMENT_CHARS
        return len(self._held) if last else 0


async def allows_prompt_parts(
    classifier: Classifier, prompt: Prompt, unscreened: Collection[str], decodes: bool, param: str
) -> bool:
    """Judges what `texts_in` leaves out. What the classifier cannot read is refused, unless it may go `unscreened`."""
    if isinstance(prompt, list) and not decodes and "token_ids" not in unscreened:
        raise unscreenable("token_ids", param)
    for part in prompt.attachments() if isinstance(prompt, Conversation) else ():
        kind = PART_KINDS[part["type"]]
        if kind in unscreened:
            continue
        if kind != "images":
            raise unscreenable(kind, param)
        if (await classifier.classify_picture(part["image_url"]["url"], param)).flagged:
            return False
    return True


def texts_in(prompt: Prompt, decode: Callable[[list[int]], str] | None, param: str) -> list[str]:
    """Everything in a prompt that the model will read."""
    if isinstance(prompt, Conversation):
        return [text for message in prompt.messages for text in _texts_in_message(message)]
    if isinstance(prompt, str):
        return [prompt]
    try:
        return [decode(prompt)] if decode else []
    except KeyError:
        raise invalid("A token id is outside the model's vocabulary.", param) from None


def _texts_in_message(message: dict[str, Any]) -> Iterator[str]:
    for field, value in message.items():
        if field == "content" and isinstance(value, list):
            # A phrase may be split over parts, and engines join them either way.
            yield from {text_of(value, separator) for separator in ("", "\n")}
        elif field != "role":
            yield from strings_in(value)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
