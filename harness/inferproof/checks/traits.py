"""What this model and endpoint are like, measured on first use and never assumed."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inferproof.api.exchange import CHAT, COMPLETIONS, Exchange
from inferproof.checks.modes import DELIVERIES, WHOLE, Delivery, Mode

if TYPE_CHECKING:
    from inferproof.checks.probe import Probe

LONG_ANSWER = "Write a long story about a lighthouse keeper."
SHORT_ANSWER = "Reply with one word: yes."
_THINKING_CAPS = (160, 512, 2048)


class Traits:
    def __init__(self, probe: "Probe") -> None:
        self._probe = probe

    def _try(self, mode: Mode = WHOLE, cap: int = 16, **fields: Any) -> Exchange:
        return self._probe.send(self._probe.request(LONG_ANSWER, mode, cap=cap, greedy=False, **fields))

    @cached_property
    def greedy(self) -> dict[str, Any]:
        """The fields that ask for the likeliest text; none where the endpoint refuses them."""
        return {"temperature": 0} if self._try(cap=4, temperature=0).ok else {}

    @cached_property
    def greedy_choices(self) -> dict[str, Any]:
        """The same for several choices. Some servers refuse those at temperature 0, and others refuse `top_p`."""
        ways: list[dict[str, Any]] = [{"temperature": 0.1, "top_p": 0.001}, {"temperature": 0}]
        return next((way for way in ways if not self._try(Mode(n=2), cap=4, **way).refused), {"temperature": 0.01})

    @cached_property
    def thinking_tokens(self) -> int:
        """What to add to a cap so that some of the answer fits behind the reasoning; 0 for most models."""
        first = self._try(**self.greedy)
        reply = first.reply
        signs = any(choice.reasoning for choice in reply.choices) or bool(reply.usage and reply.usage.reasoning)
        if not signs and (reply.text or not first.ok):
            return 0
        for cap in _THINKING_CAPS:
            exchange = self._try(cap=cap, **self.greedy)
            if not exchange.answered:
                return 0
            if exchange.reply.text:
                usage, choice = exchange.reply.usage, exchange.reply.choices[0]
                measured = (usage and usage.reasoning) or len(choice.reasoning) // 2 or cap // 2
                return min(cap, measured * 3 // 2 + 16)
        return 0

    @cached_property
    def repeatable(self) -> bool:
        """Four greedy requests began with the same text. Their caps differ, so a reply cache cannot fake it."""
        requests = (self._probe.request(LONG_ANSWER, cap=self._probe.room_for(cap)) for cap in (20, 22, 23, 24))
        texts = (self._probe.send(request).reply.text for request in requests)
        first = next(texts).rstrip("\ufffd")
        return bool(first) and all(text.startswith(first) for text in texts)

    @cached_property
    def deliveries(self) -> tuple[Delivery, ...]:
        return tuple(one for one in DELIVERIES if one == "whole" or self._try(Mode(delivery=one), cap=4).accepted)

    @cached_property
    def routes(self) -> tuple[str, ...]:
        """Chat, and the legacy route where this model is served on it."""
        return (CHAT, COMPLETIONS) if self._try(Mode(route=COMPLETIONS), cap=4).answered else (CHAT,)

    @cached_property
    def choice_counts(self) -> tuple[int, ...]:
        """1, and 2 where `n` has its effect."""
        return (1, 2) if len(self._try(Mode(n=2), cap=4).reply.choices) == 2 else (1,)

    @cached_property
    def content_forms(self) -> tuple[bool, ...]:
        """False for a string, and True where a list of parts is accepted too."""
        return (False, True) if self._try(replace(WHOLE, parts=True), cap=4).ok else (False,)

    @cached_property
    def takes_user(self) -> bool:
        return self._try(cap=4, user="inferproof").ok

    def measured(self) -> dict[str, bool | int | str]:
        """Those that some check needed, for the report."""
        return {name: vars(self)[name] for name in ("repeatable", "thinking_tokens") if name in vars(self)}
