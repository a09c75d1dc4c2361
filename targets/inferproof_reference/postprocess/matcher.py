"""Finding any of several strings in text that arrives in pieces."""

import re
from collections.abc import Iterable


class Needles:
    def __init__(self, needles: Iterable[str]) -> None:
        self._needles = list(needles)
        self._longest = max(map(len, self._needles))
        # Most pieces of text hold no needle's first two characters, and this tells so in one step.
        openings = {re.escape(needle[:2]) for needle in self._needles}
        openings |= {re.escape(needle[0]) + r"\Z" for needle in self._needles}
        self.opening = re.compile("|".join(sorted(openings)))

    def first(self, text: str) -> tuple[int, int] | None:
        """The end and start of the match that ends first: the only choice that needs no look ahead."""
        matches = [(start + len(needle), start) for needle in self._needles if (start := text.find(needle)) >= 0]
        return min(matches) if matches else None

    def undecided_from(self, text: str) -> int:
        """Where the longest tail begins that more text could turn into a match."""
        position = max(0, len(text) - self._longest + 1)
        while opening := self.opening.search(text, position):
            position = opening.start()
            tail = text[position:]
            for needle in self._needles:
                if needle.startswith(tail):
                    return position
            position += 1
        return len(text)


class Matcher:
    """Lets text through up to the first match, holding back only what may yet become one."""

    def __init__(self, needles: Needles) -> None:
        self._needles = needles
        self._held = ""
        self.matched = ""  # the text that matched

    def ignores(self, text: str) -> bool:
        return not (self._held or self._needles.opening.search(text))

    def feed(self, text: str, last: bool) -> str:
        text = self._held + text
        if not self._needles.opening.search(text):
            self._held = ""
            return text
        if match := self._needles.first(text):
            self.matched, self._held = text[match[1] : match[0]], ""
            return text[: match[1]]
        safe = len(text) if last else self._needles.undecided_from(text)
        self._held = text[safe:]
        return text[:safe]
