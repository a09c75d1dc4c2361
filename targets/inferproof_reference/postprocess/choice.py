"""One choice on its way to the client: cut at the first stop, then screened."""

from collections import deque

from inferproof_reference.call import Delta, Json, json_object
from inferproof_reference.postprocess.matcher import Matcher, Needles
from inferproof_reference.postprocess.moderation import Classifier, Screen

CONTINUATION_BYTES = range(0x80, 0xC0)  # of UTF-8


class ChoiceFilter:
    def __init__(self, stops: Needles | None, classifier: Classifier, echoed_chars: int) -> None:
        self.stops = Matcher(stops) if stops else None
        self.blocked = self.finished = False
        self._classifier, self._echoed_chars = classifier, echoed_chars
        self._screen = classifier.screen()
        self._side_screens: dict[str | int, Screen] = {}  # for reasoning, a refusal, and each tool call by its index
        self._arguments: dict[int, str] = {}  # of each call that may yet go on
        self._logprobs: deque[Json] = deque()
        self._unscored_chars = 0

    def ignores(self, text: str) -> bool:
        """Whether `feed` would let this text through whole, and remember nothing of it."""
        if self.finished or self._echoed_chars or self._logprobs or self._side_screens:
            return False
        return (self.stops is None or self.stops.ignores(text)) and self._screen.ignores(text)

    async def feed(self, delta: Delta) -> None:
        """Change the delta to what may be sent now. Not to be called once the choice has `finished`."""
        text, echoed = delta.text, ""
        if self._echoed_chars:  # a stop is sought in generated text only
            echoed, text = text[: self._echoed_chars], text[self._echoed_chars :]
            self._echoed_chars -= len(echoed)
        if self.stops:
            text = self.stops.feed(text, delta.finish is not None)
            if self.stops.matched:
                delta.finish, delta.stop = "stop", self.stops.matched
        if delta.reasoning or delta.refusal or delta.tool_calls or self._side_screens:
            await self._screen_the_rest(delta, last=delta.finish is not None, text_began=bool(text))
        # The echo is screened too: from an engine that ignores `echo`, it is generated text.
        delta.text = "" if self.blocked else await self._screen.feed(echoed + text, delta.finish is not None)
        if self._screen.blocked or self.blocked:
            self.blocked, delta.finish = True, "content_filter"
        self.finished = delta.finish is not None
        if delta.logprobs or self._logprobs:
            self._release_logprobs(delta)

    async def _screen_the_rest(self, delta: Delta, last: bool, text_began: bool) -> None:
        delta.reasoning = await self._side("reasoning", delta.reasoning, last or text_began or bool(delta.tool_calls))
        delta.refusal = await self._side("refusal", delta.refusal, last)
        fragments = []
        for fragment in delta.tool_calls or ():
            if "id" in fragment:  # a new call ends those before it, unless the engine interleaves them
                whole = [index for index, text in self._arguments.items() if json_object(text) is not None]
                fragments += await self._flush_calls(whole)
                self.blocked = self.blocked or not await self._classifier.allows([fragment["function"]["name"]])
            if not self.blocked:
                index, function = fragment["index"], fragment["function"]
                self._arguments[index] = self._arguments.get(index, "") + function["arguments"]
                function["arguments"] = await self._side(index, function["arguments"], False)
                fragments.append(fragment)
        if last:
            fragments += await self._flush_calls(list(self._arguments))
        delta.tool_calls = [item for item in fragments if "id" in item or item["function"]["arguments"]] or None

    async def _flush_calls(self, calls: list[int]) -> list[Json]:
        for index in calls:
            del self._arguments[index]
        return [{"index": index, "function": {"arguments": await self._side(index, "", True)}} for index in calls]

    async def _side(self, channel: str | int, text: str, last: bool) -> str:
        if self.blocked or not (text or channel in self._side_screens):
            return ""
        if channel not in self._side_screens:
            self._side_screens[channel] = self._classifier.screen()
        allowed = await self._side_screens[channel].feed(text, last)
        self.blocked = self._side_screens[channel].blocked
        return allowed

    def _release_logprobs(self, delta: Delta) -> None:
        """Log probabilities spell out their tokens, so each waits until its text has been let through."""
        self._logprobs.extend(delta.logprobs or ())
        self._unscored_chars += len(delta.text)
        stopped = bool(self.stops and self.stops.matched)
        whole = self.finished and not self.blocked and not stopped
        delta.logprobs = []
        while self._logprobs:
            chars = _characters_begun(self._logprobs[0])
            partly_sent = stopped and not self.blocked and self._unscored_chars > 0
            if not (whole or partly_sent or chars <= self._unscored_chars):
                break
            self._unscored_chars -= chars
            delta.logprobs.append(self._logprobs.popleft())


def _characters_begun(entry: Json) -> int:
    """A token that holds part of a character is spelt with escapes, so only its bytes tell its length."""
    spelt = entry.get("bytes")
    if spelt and isinstance(spelt, list):
        return sum(byte not in CONTINUATION_BYTES for byte in spelt)
    return len(entry["token"])
