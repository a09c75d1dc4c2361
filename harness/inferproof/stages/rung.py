"""A request that the server refuses at one of its checks, and the times that took."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from inferproof.api.exchange import Exchange, Request
from inferproof.stages.sender import ProbeSender
from inferproof.vocabulary import Stage
from inferproof.wire.timing import ready_s

Flaw = Callable[[Request], Request]


@dataclass(eq=False)
class Rung:
    probe: str
    stage: Stage  # whose check refuses it
    flaw: Flaw  # turns a good request into the probe; flaws can be combined
    refusal: Exchange
    most_samples: int = 400
    reserve: int | None = None  # the most that the probe can cost, where its size in bytes overstates that
    prompt_tokens: int | None = None  # where the flaw changes the prompt
    times_ms: list[float] = field(default_factory=list)
    _sent: int = 0

    def sample(self, sender: ProbeSender, good: Request) -> None:
        if self._sent >= self.most_samples:
            return
        self._sent += 1
        exchange = sender.once(replace(self.flaw(good), legal=False), reserve=self.reserve)
        if exchange.status == self.refusal.status and (exchange.reply.error is None) == self.refusal.ok:
            self.times_ms.append(refusal_ms(exchange))
        elif exchange.accepted:  # from here on it would cost tokens
            self.most_samples = 0

    def gave(self, exchange: Exchange) -> bool:
        return _wording(exchange) == _wording(self.refusal)


def refusal_ms(exchange: Exchange) -> float:
    """Up to the status line, unless the refusal came inside a 200."""
    at_s = exchange.ended_s if exchange.accepted else exchange.headers_s or exchange.ended_s
    return (at_s - ready_s(exchange)) * 1000


def _wording(exchange: Exchange) -> tuple[int | None, str]:
    error = exchange.reply.error
    return exchange.status, re.sub(r"[\d,]+", "", f"{error.type} {error.code} {error.message[:40]}") if error else ""
