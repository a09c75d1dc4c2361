"""What one answered call shows."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Self

from inferproof.api.exchange import Exchange
from inferproof.stages.plan import ProbePlan, credible
from inferproof.wire.timing import Reported, ready_s, reported

_CLOSING_GAPS = 3
_EARLIER_GAPS = 12  # with fewer, the longest gap is too often a closing one by chance
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Sample:
    """Times count from when the connection was ready."""

    prompt_tokens: int
    output_tokens: int
    hidden_tokens: int  # reasoning that was counted and not sent
    cached_tokens: int | None
    chunks_ms: list[float]
    end_ms: float
    said: Reported

    @classmethod
    def of(cls, exchange: Exchange, plan: ProbePlan, words: int) -> Self:
        reply, start_s = exchange.reply, ready_s(exchange)
        usage = reply.usage
        shown = any(choice.reasoning for choice in reply.choices)
        return cls(
            prompt_tokens=(plan.counted and credible(usage.prompt if usage else None)) or plan.tokens(words),
            output_tokens=_output_tokens(exchange),
            hidden_tokens=0 if shown or not usage else credible(usage.reasoning),
            cached_tokens=credible(usage.cached) if usage and usage.cached is not None else None,
            chunks_ms=[(at_s - start_s) * 1000 for at_s in reply.token_times_s],
            end_ms=(exchange.ended_s - start_s) * 1000,
            said=reported(exchange),
        )

    @property
    def first_ms(self) -> float:
        """When the caller first had anything to show."""
        return self.chunks_ms[0] if self.chunks_ms else self.end_ms

    @property
    def last_token_ms(self) -> float:
        """Text that a filter held back arrives after post-processing; that wait is not the engine's."""
        gaps = [later - earlier for earlier, later in pairwise(self.chunks_ms)]
        earlier, closing = gaps[:-_CLOSING_GAPS], gaps[-_CLOSING_GAPS:]
        if len(earlier) >= _EARLIER_GAPS and max(closing) > max(earlier) + 1:
            return self.chunks_ms[-1] - max(closing) + fmean(earlier)
        return self.chunks_ms[-1] if self.chunks_ms else self.end_ms


def _output_tokens(exchange: Exchange) -> int:
    reply = exchange.reply
    if counted := credible(reply.usage.completion if reply.usage else None):
        return counted
    chunks = len(reply.token_times_s)
    if reply.finish_reason == "length":
        return max(exchange.request.cap or 1, chunks)
    return max(1, chunks or sum(len(choice.generated) for choice in reply.choices) // _CHARACTERS_PER_TOKEN)
