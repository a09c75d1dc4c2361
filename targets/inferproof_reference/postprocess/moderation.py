"""Moderation of prompts and of output, by phrase rules or by a classifier that scores text."""

import abc
import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from inferproof_reference.call import Conversation, Prompt
from inferproof_reference.postprocess.matcher import Matcher, Needles, fold
from inferproof_reference.refusals import invalid
from inferproof_reference.tokenizer.templates import text_of

PHRASE_CATEGORY = "blocked-phrase"
INLINE_CHARS = 64 << 10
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

    async def feed(self, text: str, last: bool) -> str: ...


class Classifier(abc.ABC):
    name: str

    @abc.abstractmethod
    async def classify(self, texts: list[str]) -> list[Verdict]: ...

    def screen(self) -> Screen:
        return SentenceScreen(self)

    async def allows(self, texts: list[str]) -> bool:
        return not any(verdict.flagged for verdict in await self.classify(texts))


class PhraseRules(Classifier):
    """Blocks text that contains any of the phrases, in any letter case."""

    name = "phrase-rules"
    CLEAN = Verdict({PHRASE_CATEGORY: 0.0}, frozenset())
    FLAGGED = Verdict({PHRASE_CATEGORY: 1.0}, frozenset([PHRASE_CATEGORY]))

    def __init__(self, phrases: list[str]) -> None:
        self._needles = Needles(phrases, ignore_case=True) if phrases else None

    async def classify(self, texts: list[str]) -> list[Verdict]:
        if sum(map(len, texts)) > INLINE_CHARS:
            return await asyncio.to_thread(self._classify, texts)
        return self._classify(texts)

    def _classify(self, texts: list[str]) -> list[Verdict]:
        return [self.FLAGGED if self._needles and self._needles.first(fold(text)) else self.CLEAN for text in texts]

    def screen(self) -> Screen:
        return PhraseScreen(self._needles)


class PhraseScreen:
    def __init__(self, needles: Needles | None) -> None:
        self._matcher = Matcher(needles) if needles else None
        self.blocked = False

    async def feed(self, text: str, last: bool) -> str:
        if self._matcher:
            text, self.blocked = self._matcher.feed(text, last), bool(self._matcher.matched)
        return text


class SentenceScreen:
    """A score needs context, so output is held a sentence at a time and judged with the text just before it.

    The cuts depend on the text alone, which gives streamed and unstreamed replies the same result.
    """

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._held = self._before = ""
        self.blocked = False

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
            yield text_of(value, separator="")  # a phrase may be split over parts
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
