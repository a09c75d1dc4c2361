"""Phrase rules. Text is compared as it reads: without case, accents, spacing, invisible or look-alike characters."""

import asyncio
import functools
import json
import re
import unicodedata

from inferproof_base.errors import ConfigError
from inferproof_reference.postprocess.matcher import Needles
from inferproof_reference.postprocess.moderation import Classifier, Screen, Verdict, is_invisible

CATEGORY = "blocked-phrase"
INLINE_CHARS = 64 << 10
REMEMBERED_CHARACTERS = 100_000
ACCENT = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
# Tool arguments and structured output are JSON, in which any character can be an escape.
ESCAPE = re.compile(r"\\u[dD][89abAB][\da-fA-F]{2}\\u[\da-fA-F]{4}|\\u[\da-fA-F]{4}|\\[bfnrt\"/]", re.ASCII)
ESCAPE_BEGUN = re.compile(r"\\u[dD][89abAB][\da-fA-F]{2}(\\(u[\da-fA-F]{0,3})?)?\Z|\\(u[\da-fA-F]{0,3})?\Z", re.ASCII)
CHARACTER = re.compile(f"{ESCAPE.pattern}|.", re.ASCII | re.DOTALL)
GAP = re.compile("  +")


class Reading(dict[int, str]):
    """What each character reads as, for str.translate.

    Greek nu looks like N in one case and like v in the other, so one reading cannot ignore both case and script.
    Nor can it take both a JSON escape and the letters in it, which may be the start of a phrase.
    """

    def __init__(self, *, case_first: bool, unescapes: bool) -> None:
        self.case_first, self.unescapes = case_first, unescapes

    def __missing__(self, code: int) -> str:
        if len(self) >= REMEMBERED_CHARACTERS:
            self.clear()
        parts = unicodedata.normalize("NFKD", chr(code).casefold() if self.case_first else chr(code))
        shapes = "".join(_look_alike(part) for part in parts if not is_invisible(part))
        letters = "".join(map(_look_alike, ACCENT.sub("", shapes.casefold()))).lower()
        self[code] = re.sub(r"\s", " ", letters)
        return self[code]

    def of(self, text: str) -> str:
        if "\\" in text and self.unescapes:
            text = ESCAPE.sub(lambda escape: _unescaped(escape[0]), text)
        return text.lower() if text.isascii() and text.isprintable() else text.translate(self)

    def single_spaced(self, text: str) -> str:
        """Apart from `of`, which every token goes through: the length of a gap cannot hide a phrase's opening."""
        return GAP.sub(" ", self.of(text))


@functools.lru_cache(maxsize=1024)
def _unescaped(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


def _look_alike(character: str) -> str:
    """The ASCII that Unicode's table of confusables gives for it. ASCII stays, so 0 is never O."""
    if character.isascii():
        return character
    from confusable_homoglyphs.confusables import confusables_data  # slow to load

    twin = next((each["c"] for each in confusables_data.get(character, ()) if each["c"].isascii()), character)
    return "I" if twin == "l" and character.isupper() else twin  # the table files every upright stroke under l


class PhraseRules(Classifier):
    name = "phrase-rules"
    CLEAN = Verdict({CATEGORY: 0.0}, frozenset())
    FLAGGED = Verdict({CATEGORY: 1.0}, frozenset([CATEGORY]))

    def __init__(self, phrases: list[str]) -> None:
        readings = [Reading(case_first=False, unescapes=False)] if phrases else []
        if not all(map(str.isascii, phrases)):
            readings.append(Reading(case_first=True, unescapes=False))
        for phrase in phrases:
            if not readings[0].of(phrase):
                problem = "moderation.phrases: a phrase has no visible character."
                raise ConfigError(problem, got=ascii(phrase), fix="Remove it.")
        spellings = {*phrases, *(phrase.replace("\\", "\\\\") for phrase in phrases)}  # JSON doubles a backslash
        self._usual = [(reading, Needles(map(reading.single_spaced, spellings))) for reading in readings]
        unescaped = [(Reading(case_first=each.case_first, unescapes=True), needles) for each, needles in self._usual]
        self._rules = unescaped + self._usual

    async def classify(self, texts: list[str]) -> list[Verdict]:
        if sum(map(len, texts)) > INLINE_CHARS:
            return await asyncio.to_thread(self._classify, texts)
        return self._classify(texts)

    def _classify(self, texts: list[str]) -> list[Verdict]:
        return [self.FLAGGED if self._holds_phrase(text) else self.CLEAN for text in texts]

    def _holds_phrase(self, text: str) -> bool:
        rules = self._rules if "\\" in text else self._usual
        return any(needles.first(reading.single_spaced(text)) for reading, needles in rules)

    async def allows(self, texts: list[str]) -> bool:
        return self.FLAGGED not in await self.classify(texts)

    def screen(self) -> Screen:
        return PhraseScreen([PhraseMatcher(*rule) for rule in self._rules], self._usual)


class PhraseMatcher:
    """Lets text through up to the first phrase, holding back only what may yet become one."""

    def __init__(self, reading: Reading, needles: Needles) -> None:
        self._reading, self._needles = reading, needles
        self._held: list[str] = []  # each visible character as it was written, with those after it that add nothing
        self._read: list[str] = []  # what each of those reads as
        self._escape = ""
        self.matched = False

    @property
    def holds_text(self) -> bool:
        return bool(self._held or self._escape)

    def feed(self, text: str, last: bool) -> str:
        text, self._escape = self._escape + text, ""
        if not last and "\\" in text and (begun := ESCAPE_BEGUN.search(text)):
            text, self._escape = text[: begun.start()], begun[0]
        if not self._held and not self._needles.opening.search(self._reading.of(text)):
            return text
        allowed = ""
        for character in CHARACTER.findall(text):
            read = self._reading.of(character)
            if " " in read and self._read and self._read[-1].endswith(" "):
                read = read.lstrip(" ")
            if read:
                self._held.append(character)
                self._read.append(read)
            elif self._held:
                self._held[-1] += character
            else:
                allowed += character
        searched = "".join(self._read)
        if match := self._needles.first(searched):
            self.matched = True
            return allowed + self._release(match[1])
        return allowed + self._release(len(searched) if last else self._needles.undecided_from(searched))

    def _release(self, length: int) -> str:
        """The characters that lie wholly within that much of the reading."""
        count = 0
        while count < len(self._read) and (length := length - len(self._read[count])) >= 0:
            count += 1
        released = "".join(self._held[:count])
        del self._held[:count], self._read[:count]
        return released


class PhraseScreen:
    """`usual` has the rules that are enough for text without a backslash."""

    def __init__(self, matchers: list[PhraseMatcher], usual: list[tuple[Reading, Needles]]) -> None:
        self._matchers, self._usual = matchers, usual
        self.blocked = self._holds_text = False

    def ignores(self, text: str) -> bool:
        if self._holds_text or "\\" in text:
            return False
        for reading, needles in self._usual:  # noqa: SIM110 (a generator costs as much as the test)
            if needles.opening.search(reading.of(text)):
                return False
        return True

    async def feed(self, text: str, last: bool) -> str:
        if self.ignores(text):
            return text
        for matcher in self._matchers:
            text = matcher.feed(text, last or self.blocked)
            self.blocked = self.blocked or matcher.matched
        self._holds_text = any(matcher.holds_text for matcher in self._matchers)
        return text
