"""The calls that use up a quota. Whatever they need to know of the endpoint is learnt on the main key."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import EMBEDDINGS, Exchange, Request
from inferproof.api.prompt import assistant, user
from inferproof.checks.modes import STREAM, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.rate_limit.history import Terms, characters, served
from inferproof.target.profile import RateLimit
from inferproof.wire.window import listed_window

Maker = Callable[[], Request]
# Four characters a token, so that a limiter's count and its guess agree.
_FILLER = " the sea and the sun"
_SAMPLE_CHARACTERS = 400
_FITS_ANY_WINDOW = 400.0
SAMPLE_CAP = 48


@dataclass(frozen=True)
class Pace:
    """How a long answer goes."""

    first_token_s: float
    token_s: float


class Calls:
    """On one route."""

    def __init__(self, probe: Probe, limit: RateLimit) -> None:
        self.probe, self._limit = probe, limit
        self.name, self.window = probe.route.name, probe.tally.window
        self.starved: Mode | None = None  # in which a burst was refused far below the limit
        self._known_to_fit, self._may_fit = _FITS_ANY_WINDOW, math.inf

    @cached_property
    def modes(self) -> list[Mode]:
        capabilities = self.probe.capabilities
        modes = self.probe.delivery_modes() + [Mode(n=n) for n in capabilities.choice_counts[1:]]
        return modes + [Mode(parts=True) for _ in capabilities.content_forms[1:]]

    @property
    def stream(self) -> Mode:
        return STREAM if self.probe.capabilities.streams else WHOLE

    @cached_property
    def terms(self) -> Terms:
        return self._sampled(Terms(self._limit.requests, self._limit.tokens, self._limit.window_s))

    def _sampled(self, terms: Terms) -> Terms:
        if not terms.tokens:
            return terms
        length = min(_SAMPLE_CHARACTERS, (self.window or 2 * _SAMPLE_CHARACTERS) // 2)
        samples = [self._on_main_key(self.prompt(WHOLE, size)) for size in (0, length)]
        short, long = (one.reply.counts.prompt for one in samples)
        if not 0 < short < long:
            return terms
        return replace(terms, density=(long - short) / length, overhead=short)

    def _on_main_key(self, request: Request) -> Exchange:
        return self.probe.send(replace(request, key="main"))

    def prompt(self, mode: Mode, length: int = 0) -> Request:
        """About this many characters of input, and next to no output."""
        # Not from the seed: a prompt that an earlier run left in a cache may not count towards a limit.
        text = f"{secrets.randbelow(900_000) + 100_000} Hi" + _filler(length)
        return self._request(text, mode, conversation=mode.parts and bool(length) and self._takes_turns)

    @cached_property
    def _takes_turns(self) -> bool:
        """A form that is refused anyway would use up no quota."""
        return served(self._on_main_key(self._request("Hi", Mode(parts=True), conversation=True)))

    def _request(self, text: str, mode: Mode, *, conversation: bool) -> Request:
        turns = [user(text), assistant("Hi"), user("Hi")] if conversation else [user(text)]
        return self.probe.build(turns, mode, cap=1, greedy=False, key="rate-limit")

    def maker(self, mode: Mode, length: int = 0) -> Maker:
        return lambda: self.prompt(mode, length)

    def length_for(self, tokens: float) -> int:
        """The length of a prompt that is charged at most this much, or else the longest that is sure to be served."""
        tokens = min(tokens, 0.7 * (self.window or math.inf), self._may_fit)
        floor = self.terms.most(self.prompt(WHOLE), "tokens")
        while True:
            length = max(0, int((tokens - floor) / max(self.terms.density, 0.25)))
            if self.window or tokens <= self._known_to_fit:
                return length
            if served(self._on_main_key(replace(self.prompt(WHOLE, length), legal=False))):
                self._known_to_fit = tokens
            else:
                self._may_fit = tokens = tokens / 2

    def answer(self, mode: Mode, cap: int, length: int = 0) -> Request:
        """A prompt that asks for more output than the cap allows."""
        return self.probe.build(f"{_filler(length)} {LONG_ANSWER}".strip(), mode, cap=cap, key="rate-limit")

    def tokens_written(self, cap: int) -> int:
        """How many tokens the model really writes under this cap, by the endpoint's count."""
        return min(self._on_main_key(self.answer(WHOLE, cap)).reply.counts.completion, cap)

    @cached_property
    def pace(self) -> Pace | None:
        """None where a stream does not show it."""
        times = self._on_main_key(self.answer(self.stream, SAMPLE_CAP)).reply.token_times_s
        return Pace(times[0], (times[-1] - times[0]) / SAMPLE_CAP) if len(times) > 4 and times[-1] > times[0] else None

    def reserve(self, request: Request) -> int | None:
        """What to set aside in the budget, where a sample shows that its worst case is far too high."""
        return 5 * self.terms.most(request, "tokens") // 4 if characters(request) > _SAMPLE_CHARACTERS else None


class EmbeddingCalls(Calls):
    stream, pace = WHOLE, None

    def __init__(self, probe: Probe, limit: RateLimit, model: str) -> None:
        super().__init__(probe, limit)
        self._model, self.modes = model, [WHOLE]
        self.name, self.window = "embeddings", listed_window(probe.preflight, model)

    def _request(self, text: str, mode: Mode, *, conversation: bool) -> Request:
        return Request.post(EMBEDDINGS, {"model": self._model, "input": text}, key="rate-limit")


def _filler(length: int) -> str:
    return (_FILLER * (length // len(_FILLER) + 1))[:length]
