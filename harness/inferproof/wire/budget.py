"""A hard limit on spend, kept at the wire so that retries and shrinking count too."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from inferproof.api.exchange import EMBEDDINGS, Ending, Exchange, Request
from inferproof.api.prompt import Image
from inferproof.api.values import byte_length

DEFAULT_TOKENS = 200_000
DEFAULT_REQUESTS = 3_000
MOST_OVERFLOW_TOKENS = 300_000  # beside the default budget, for a prompt that a correct endpoint refuses for free
UNCAPPED_TOKENS = 256  # set aside for a choice whose request names no cap


class BudgetSpent(BaseException):
    """Not an Exception, so that Hypothesis does not take it for a failure and shrink it."""


@dataclass
class _PromptCosts:
    """What the prompts that an endpoint counted say of those that it does not count."""

    per_byte: float | None = None  # of the densest
    hidden: int = 0  # the most tokens that a prompt had beyond its bytes

    def learn(self, tokens: int, size: int) -> None:
        self.per_byte = max(self.per_byte or 0, min(tokens, 64 * size) / size)
        self.hidden = max(self.hidden, tokens - size)

    def estimate(self, size: int) -> int:
        # A hidden prompt makes a short call look dense, but does not grow with the call.
        return min(math.ceil(size * (self.per_byte or 1)), size + self.hidden)


class Excess(NamedTuple):
    """What an endpoint was seen to bill beyond what a request shows."""

    hidden_prompt: int = 0  # the most tokens that a prompt had beyond its bytes
    uncapped_reply: int = 0  # the longest choice that went past its cap


class Budget:
    """Each call reserves the most that it can cost, and is settled at what it did cost."""

    def __init__(self, tokens: int | None = None, requests: int | None = None, excess: Excess | None = None) -> None:
        hidden_prompt, self._longest_overrun = excess or Excess()
        self.free = False  # the calls go to an engine that we started
        self.tokens_stated, self.requests_stated = tokens is not None, requests is not None
        self.max_tokens = DEFAULT_TOKENS if tokens is None else tokens
        self.max_requests = DEFAULT_REQUESTS if requests is None else requests
        self.tokens = self.requests = 0
        self.uncapped_tokens = UNCAPPED_TOKENS
        self._reserved = 0
        self._lock = threading.Lock()
        self._prompts = _PromptCosts(hidden=hidden_prompt)
        self._prompts_by_route: dict[str, _PromptCosts] = {}

    def raise_defaults(self, tokens: int, requests: int) -> None:
        """Where calls cost nothing. A limit that the user stated stays."""
        self.free = True
        self.max_tokens = self.max_tokens if self.tokens_stated else tokens
        self.max_requests = self.max_requests if self.requests_stated else requests

    @contextmanager
    def overflow_allowance(self, tokens: int) -> Iterator[None]:
        """Room for a prompt that the default budget could never pay for. A limit that the user stated stays."""
        allowed = not self.tokens_stated and self.tokens_left < tokens <= MOST_OVERFLOW_TOKENS
        lent, before = tokens if allowed else 0, self.tokens
        self.max_tokens += lent
        try:
            yield
        finally:
            billed = self.tokens - before
            self.max_tokens -= lent - min(billed, lent) if 2 * billed > lent else lent

    @property
    def tokens_left(self) -> int:
        return max(0, self.max_tokens - self.tokens - self._reserved)

    @property
    def requests_left(self) -> int:
        return max(0, self.max_requests - self.requests)

    @property
    def committed_tokens(self) -> int:
        """What is spent, with all that the calls in flight have reserved."""
        return self.tokens + self._reserved

    @property
    def excess(self) -> Excess:
        return Excess(self._prompts.hidden, self._longest_overrun)

    def worst_case(self, request: Request) -> int:
        # No tokenizer makes more than one token of a byte.
        return len(request.body) + self._prompts.hidden + self.output_allowance(request)

    def output_allowance(self, request: Request) -> int:
        if not request.generates:
            return 0
        return max(request.cap or self.uncapped_tokens, self._longest_overrun) * request.choice_count

    def reserve(self, tokens: int) -> None:
        with self._lock:
            if not self.requests_left:
                raise BudgetSpent(f"The budget of {self.max_requests:,} requests is spent; raise --budget-requests.")
            if tokens > self.tokens_left:
                raise BudgetSpent(f"The budget of {self.max_tokens:,} tokens is too small; raise --budget-tokens.")
            self.requests += 1
            self._reserved += tokens

    def extend(self, tokens: int) -> bool:
        """Reserve more for a call in flight, if that fits."""
        with self._lock:
            fits = tokens <= self.tokens_left
            self._reserved += tokens if fits else 0
            return fits

    def settle(self, exchange: Exchange | None, reserved: int) -> None:
        """Without an exchange the call was interrupted, and all that it reserved counts as spent."""
        with self._lock:
            self._reserved -= reserved
            self.tokens += reserved if exchange is None else self._cost(exchange, reserved)

    def add(self, requests: int, tokens: int, *, extra_requests: bool = False, extra_tokens: bool = False) -> None:
        """Count what was spent through another transport. What is extra takes nothing from the parts that follow."""
        with self._lock:
            self.requests += requests
            self.tokens += tokens
            self.max_requests += requests * extra_requests
            self.max_tokens += tokens * extra_tokens

    def _cost(self, exchange: Exchange, reserved: int) -> int:
        request, reply = exchange.request, exchange.reply
        if not exchange.accepted:
            unanswered = exchange.status is None and exchange.ending is not Ending.NO_CONNECTION
            return reserved if unanswered else 0
        if not (request.generates or request.path == EMBEDDINGS):
            return 0
        prompt, completion, *_ = reply.counts
        size = max(len(request.body), 1)
        if prompt <= 0:
            prompt = min(reserved, self._prompts_by_route.get(request.path, self._prompts).estimate(size))
        elif not request.prompt.all(Image):  # what a picture costs says nothing of other prompts
            self._prompts.learn(prompt, size)
            self._prompts_by_route.setdefault(request.path, _PromptCosts()).learn(prompt, size)
        if completion <= 0:
            visible = sum(byte_length(choice.generated) + 1 for choice in reply.choices)
            completion = max(len(reply.token_times_s), min(visible, self.output_allowance(request)))
        if request.cap and completion > request.cap * request.choice_count:
            self._longest_overrun = max(self._longest_overrun, completion // request.choice_count)
        return prompt + completion
