"""Stop sequences, matched on text as it grows."""

from collections.abc import Sequence


class StopMatcher:
    """Passes text on, holding back whatever could still become a stop sequence. The first match to end wins."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held = stops, ""
        self.matched = ""

    def feed(self, text: str) -> str:
        if not self._stops:
            return text
        text, self._held = self._held + text, ""
        matches = [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]
        if matches:
            end, start = min(matches)
            self.matched = text[start:end]
            return text[:start]
        for start in range(len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stops):
                text, self._held = text[:start], text[start:]
                break
        return text

    def release(self) -> str:
        held, self._held = self._held, ""
        return held
