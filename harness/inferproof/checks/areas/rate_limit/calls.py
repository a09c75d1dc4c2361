"""The calls that use up a quota. Whatever they need to know of the endpoint is learnt on the main key."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

from inferproof.api.exchange import RESPONSES, Exchange, Request
from inferproof.checks.modes import STREAM, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.rate_limit.history import Terms, characters
from inferproof.target.profile import RateLimit

Maker = Callable[[], Request]
RESPONSES_MODE = Mode(route=RESPONSES)
# Four characters a token, so that a limiter's count and its guess agree.
_FILLER = " the sea and the sun"
_SAMPLE_CHARACTERS = 400
_LEAST_RESPONSES_CAP = 16
_FITS_ANY_WINDOW = 400.0
SAMPLE_CAP = 48


@dataclass(frozen=True)
class Pace:
    """How a long answer goes."""

    first_token_s: float
    token_s: float


class Calls:
    def __init__(self, probe: Probe, limit: RateLimit) -> None:
        self._probe = probe
        self.window = probe.tally.window
        self._known_to_fit, self._may_fit = _FITS_ANY_WINDOW, math.inf
        self.cap = 1 if probe.send(probe.request("Hi", cap=1)).answered else 16
        self.modes = self._offered_modes()
        self.stream = STREAM if STREAM in self.modes else WHOLE
        self.terms = self._sampled(Terms(limit.requests, limit.tokens, limit.window_s))
        self.pace = self._measured_pace()

    def _offered_modes(self) -> list[Mode]:
        traits = self._probe.traits
        modes = [Mode(delivery=delivery) for delivery in traits.deliveries]
        modes += [Mode(route, delivery) for route in traits.routes[1:] for delivery in traits.deliveries[:2]]
        modes += [Mode(n=n) for n in traits.choice_counts[1:]] + [Mode(parts=True) for _ in traits.content_forms[1:]]
        return modes + [RESPONSES_MODE] * self._on_main_key(replace(self.prompt(RESPONSES_MODE), legal=False)).answered

    def _sampled(self, terms: Terms) -> Terms:
        if not terms.tokens:
            return terms
        length = min(_SAMPLE_CHARACTERS, (self.window or 2 * _SAMPLE_CHARACTERS) // 2)
        samples = [self._on_main_key(self.prompt(WHOLE, size)) for size in (0, length)]
        short, long = ((one.reply.usage and one.reply.usage.prompt) or 0 for one in samples)
        if not 0 < short < long:
            return terms
        return replace(terms, density=(long - short) / length, overhead=short)

    def _on_main_key(self, request: Request) -> Exchange:
        return self._probe.send(replace(request, key="main"))

    def prompt(self, mode: Mode, length: int = 0) -> Request:
        """About this many characters of input, and next to no output."""
        # Not from the seed: a prompt that an earlier run left in a cache may not count towards a limit.
        text = f"{secrets.randbelow(900_000) + 100_000} Hi" + _filler(length)
        if mode.route == RESPONSES:
            body = {"model": self._probe.target.model, "input": text, "max_output_tokens": _LEAST_RESPONSES_CAP}
            return Request.post(RESPONSES, body | {"store": False}, key="rate-limit")
        turns = [("user", text), ("assistant", "Hi"), ("user", "Hi")] if mode.parts and length else [("user", text)]
        messages = [{"role": role, "content": content} for role, content in turns]
        return self._probe.request(messages, mode, cap=self.cap, greedy=False, key="rate-limit")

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
            if self._on_main_key(replace(self.prompt(WHOLE, length), legal=False)).answered:
                self._known_to_fit = tokens
            else:
                self._may_fit = tokens = tokens / 2

    def answer(self, mode: Mode, cap: int, length: int = 0) -> Request:
        """A prompt that asks for more output than the cap allows."""
        return self._probe.request(f"{_filler(length)} {LONG_ANSWER}".strip(), mode, cap=cap, key="rate-limit")

    def speaks_for(self, cap: int) -> int:
        """How many tokens the model really writes under this cap, by the endpoint's count."""
        usage = self._on_main_key(self.answer(WHOLE, cap)).reply.usage
        return min((usage and usage.completion) or 0, cap)

    def _measured_pace(self) -> Pace | None:
        """None where a stream does not show it."""
        times = self._on_main_key(self.answer(self.stream, SAMPLE_CAP)).reply.token_times_s
        return Pace(times[0], (times[-1] - times[0]) / SAMPLE_CAP) if len(times) > 4 and times[-1] > times[0] else None

    def reserve(self, request: Request) -> int | None:
        """What to set aside in the budget, where a sample shows that its worst case is far too high."""
        return 5 * self.terms.most(request, "tokens") // 4 if characters(request) > _SAMPLE_CHARACTERS else None


def _filler(length: int) -> str:
    return (_FILLER * (length // len(_FILLER) + 1))[:length]
