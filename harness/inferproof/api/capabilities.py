"""What a model takes and does on one route: measured on first use, never assumed, and shared by every part of a run."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Feature, Json, Prompt, user
from inferproof.api.refusal import Refusal
from inferproof.api.route import Route
from inferproof.target import Target

Value = TypeVar("Value")
Send = Callable[[Request], Exchange]
Delivery = Literal["whole", "stream", "stream+usage"]
LONG_ANSWER = "Write a long story about a lighthouse keeper."
SHORT_ANSWER = "Reply with one word: yes."
_BASELINE_CAPS = (16, 32, 64, 128, 256, 1024)  # reasoning models refuse a small cap, each below a floor of its own
_SMALL_CAPS = (1, 4)
_THINKING_CAPS = (160, 512, 2048, 8192)
_REFUSALS = (400, 422, 501)


class _measured(Generic[Value]):
    """A cached property that one thread measures while the others wait for it."""

    def __init__(self, measure: Callable[[Any], Value]) -> None:
        self._measure, self.__doc__ = measure, measure.__doc__

    def __get__(self, owner: "Capabilities", _: object = None) -> Value:
        name = self._measure.__name__
        with owner.locks.setdefault(name, threading.Lock()):
            if name not in vars(owner):
                vars(owner)[name] = self._measure(owner)
        found: Value = vars(owner)[name]
        return found


class Capabilities:
    def __init__(self, target: Target, route: Route, send: Send) -> None:
        """`send` retries what may pass."""
        self.target, self.route, self.send = target, route, send
        self.locks: dict[str, threading.Lock] = {}

    @_measured
    def baseline(self) -> Exchange:
        """The plainest call, spelt as the server takes it; or else the refusal that came closest."""
        prompt = Prompt(
            [user("Say hello.")], self.target.model, _BASELINE_CAPS[0], extra=self.target.profile.extra_body
        )
        cap_fields, caps, key_header = list(self.route.cap_fields), list(_BASELINE_CAPS[1:]), None
        extras = {name.lower(): name for name in prompt.extra}
        while True:
            exchange = self.send(replace(Request.of(self.route, prompt, cap_fields[0]), key_header=key_header))
            words = exchange.reply.error.words if exchange.reply.error else ""
            named = next((word for word in re.findall(r"[\w-]+", words) if word in extras), None)
            if exchange.status in (401, 403) and key_header != self.route.key_header and self.target.api_key():
                key_header = self.route.key_header
            elif exchange.status not in _REFUSALS:
                return exchange
            elif caps and exchange.refusal is Refusal.SMALL_CAP:
                prompt = replace(prompt, cap=caps.pop(0))
            elif named and not (len(cap_fields) > 1 and cap_fields[0] in words):
                del extras[named]  # meant for another route
                prompt = replace(prompt, extra={name: prompt.extra[name] for name in extras.values()})
            elif len(cap_fields) > 1:
                del cap_fields[0]
            else:
                return exchange

    @property
    def offered(self) -> bool:
        return bool(self.baseline.reply.choices) and self.baseline.accepted and self.baseline.ending is Ending.COMPLETE

    @_measured
    def cap_field(self) -> str:
        return self.baseline.request.cap_field or self.route.cap_fields[0]

    def request(self, prompt: Prompt, *, greedy: bool = False) -> Request:
        """As this target takes it: with its model, its `extra_body`, and a cap that is not under its floor."""
        small = prompt.cap is not None and prompt.cap < (self.baseline.request.cap or 0)
        floor = self.least_cap if small else vars(self).get("least_cap", 0)
        defaults: Json = {}
        if greedy and self.greedy and prompt.temperature is None:
            defaults = self.greedy if prompt.n == 1 else self.greedy_choices
            defaults = {name: value for name, value in defaults.items() if name not in self.extra_body}
            defaults = {name: value for name, value in defaults.items() if getattr(prompt, name) is None}
        return self._spelt(replace(prompt, cap=prompt.cap and max(prompt.cap, floor), **defaults))

    def _spelt(self, prompt: Prompt) -> Request:
        prompt = replace(prompt, model=prompt.model or self.target.model)
        request = Request.of(self.route, prompt, self.cap_field, defaults=self.extra_body)
        return replace(request, key_header=self.baseline.request.key_header)

    @_measured
    def extra_body(self) -> Json:
        taken = self.baseline.request.json
        return {name: value for name, value in self.target.profile.extra_body.items() if name in taken}

    def _try(self, cap: int = 4, *, greedy: bool = False, **options: Any) -> Exchange:
        return self.send(self.request(Prompt([user(LONG_ANSWER)], cap=cap, **options), greedy=greedy))

    @_measured
    def least_cap(self) -> int:
        served = self.baseline.request.cap or _BASELINE_CAPS[0]
        caps = [cap for cap in _SMALL_CAPS if cap >= self.route.least_cap and served == _BASELINE_CAPS[0]]
        tries = ((cap, self.send(self._spelt(Prompt([user(LONG_ANSWER)], cap=cap)))) for cap in caps)
        if small := next((cap for cap, exchange in tries if exchange.status not in _REFUSALS), None):
            return small
        # A model that is refused while it still thinks needs more for a harder prompt than for the baseline's.
        for cap in (cap for cap in _BASELINE_CAPS if cap >= served):
            if self.send(self._spelt(Prompt([user(LONG_ANSWER)], cap=cap))).refusal is not Refusal.SMALL_CAP:
                break
        return cap

    @_measured
    def greedy(self) -> Json:
        """The options that ask for the likeliest text; none where the endpoint refuses them."""
        return {"temperature": 0} if self._try(temperature=0).ok else {}

    @_measured
    def greedy_choices(self) -> Json:
        """The same for several choices. Some servers refuse those at temperature 0, and others refuse `top_p`."""
        ways: list[Json] = [{"temperature": 0.1, "top_p": 0.001}, {"temperature": 0}]
        return next((way for way in ways if not self._try(n=2, **way).refused), {"temperature": 0.01})

    @_measured
    def thinking_tokens(self) -> int:
        """What to add to a cap so that some of the answer fits behind the reasoning; 0 for most models."""
        first = self._try(16, greedy=True)
        reply = first.reply
        signs = any(choice.reasoning for choice in reply.choices) or bool(reply.counts.reasoning)
        if not (signs or first.refusal is Refusal.SMALL_CAP) and (reply.text or not first.ok):
            return 0
        for cap in _THINKING_CAPS:
            exchange = self._try(cap, greedy=True)
            if not (exchange.answered or exchange.refusal is Refusal.SMALL_CAP):
                return 0
            if exchange.reply.text:
                measured = exchange.reply.counts.reasoning or len(exchange.reply.choices[0].reasoning) // 2 or cap // 2
                return min(exchange.request.cap or cap, measured * 3 // 2 + 16)
        return 0

    @_measured
    def repeatable(self) -> bool:
        """Four greedy requests began with the same text. Their caps differ, so a reply cache cannot fake it."""
        room = max(self.thinking_tokens + 20, self.baseline.request.cap or 0)
        texts = (self._try(room + more, greedy=True).reply.text for more in (0, 2, 3, 4))
        first = next(texts).rstrip("\ufffd")
        return bool(first) and all(text.startswith(first) for text in texts)

    @_measured
    def deliveries(self) -> tuple[Delivery, ...]:
        """The plainest first, the fullest last."""
        streams: tuple[Delivery, ...] = (
            ("stream+usage",) if self.route.always_streams_usage else ("stream", "stream+usage")
        )
        return "whole", *(one for one in streams if (self._streams_plainly if one == "stream" else self.streams_usage))

    @property
    def streams(self) -> bool:
        return len(self.deliveries) > 1

    @_measured
    def _streams_plainly(self) -> bool:
        return self._try(stream=True).accepted

    @_measured
    def streams_usage(self) -> bool:
        exchange = self._try(stream=True, stream_usage=True)
        error = exchange.reply.error  # some servers refuse inside the stream
        return exchange.accepted and not (error and "stream_options" in error.words)

    @_measured
    def choice_counts(self) -> tuple[int, ...]:
        """1, and 2 where `n` has its effect."""
        return (1, 2) if Feature.CHOICES in self.route.features and len(self._try(n=2).reply.choices) == 2 else (1,)

    @_measured
    def content_forms(self) -> tuple[bool, ...]:
        """False for a string, and True where a list of parts is accepted too."""
        in_parts = self.request(Prompt([user(LONG_ANSWER).in_parts()], cap=4))
        return (False, True) if Feature.ROLES in self.route.features and self.send(in_parts).ok else (False,)

    @_measured
    def takes_user(self) -> bool:
        return self._try(user="inferproof").ok

    def measured(self) -> dict[str, bool | int | str]:
        """Those that some part needed, for the report."""
        return {name: vars(self)[name] for name in ("repeatable", "thinking_tokens") if name in vars(self)}
