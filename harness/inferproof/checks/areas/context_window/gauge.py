"""Sends prompts of a chosen size, within what the budget can spare."""

import secrets
from dataclasses import dataclass, replace
from functools import cached_property

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Prompt
from inferproof.api.refusal import Refusal
from inferproof.checks.areas.context_window.layouts import ALPHABET, LONG_WORDS, PLAIN, TOOL, Layout
from inferproof.checks.areas.context_window.ruler import Ruler, Size
from inferproof.checks.areas.rate_limit.plan import shares_main_key, tokens_needed
from inferproof.checks.check import Inconclusive
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.results.gaps import HIGHER_PLAN
from inferproof.rules.context_window import counted, undercounted
from inferproof.rules.errors.requests import legal_request, not_retried
from inferproof.rules.outcomes import too_long
from inferproof.wire.quota import waiting_cannot_help
from inferproof.wire.window import stated_window

TOO_LARGE_A_CAP = "too large a cap"
_FIRST_WORD = "a"  # it can merge with the text before it, so one that varied would change the count
_SHARED_OPENING = " a a a a a a"  # prompts that start alike are read once by a server with a prefix cache
_SAMPLE_BYTES = 640
_ROUGH_SAMPLE_BYTES = 160  # enough to size a prompt that is well over the window


class OverBudget(Inconclusive):
    pass


@dataclass(frozen=True)
class Trial:
    exchange: Exchange
    ruler: Ruler
    size: Size

    @property
    def tokens(self) -> int:
        return self.ruler.tokens(self.size)

    @property
    def facts(self) -> dict[str, int]:
        return {"tokens": self.tokens, "slack": self.ruler.slack(self.tokens)}

    @property
    def output(self) -> int:
        """The room that was found behind the prompt: its cap, unless the server lowered that."""
        reply, cap = self.exchange.reply, self.exchange.request.cap or 0
        written = reply.counts.completion or cap
        return min(written, cap) if reply.finish_reason == "length" else cap

    @property
    def cut(self) -> bool:
        return self.ruler.counts and undercounted(self.exchange, **self.facts)


class Gauge:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.stated = stated_window(probe.target, probe.preflight)
        self._kept = min(tokens_needed(probe.profile.rate_limit), probe.budget.tokens_left // 2)
        self.least_cap = probe.capabilities.least_cap
        self._rulers: dict[Layout, Ruler | None] = {}

    @property
    def spare(self) -> int:
        """The tokens that may be spent and still leave enough for the rate-limit checks."""
        return self.probe.budget.tokens_left - self._kept

    def leaves(self, share: float, tokens: int) -> bool:
        """Whether spending this much leaves that share of the budget to the other checks. --thorough keeps none."""
        return self.probe.thorough or self.spare - tokens >= share * self.probe.budget.max_tokens

    def over_budget(self, tokens: int) -> "OverBudget":
        enough = self.probe.budget.max_tokens + 2 * tokens
        return OverBudget(
            f"Prompts of {tokens:,} tokens could cost more than the budget can spare. "
            f"--budget-tokens {-(-enough // 10_000) * 10_000} would settle it."
        )

    def counts_alike(self, layout: Layout, mode: Mode) -> bool:
        """A mode that counts prompts in its own way has a usage bug, which must not read as one of the window."""
        size = (self._sample_units(layout), 0)
        whole, other = (counted(self.probe.send(self.request(layout, size, one, fresh=True))) for one in (WHOLE, mode))
        return whole is None or other is None or abs(other - whole) <= 1

    def _sample_units(self, layout: Layout) -> int:
        exact = self.probe.deep or layout in (PLAIN, LONG_WORDS)
        return max(2, min(self._sample_bytes, _SAMPLE_BYTES if exact else _ROUGH_SAMPLE_BYTES) // layout.unit_bytes)

    @property
    def _sample_bytes(self) -> int:
        return min(self.stated.tokens // 2, _SAMPLE_BYTES) if self.stated else self._unstated_sample_bytes

    @cached_property
    def _unstated_sample_bytes(self) -> int:
        """A refusal in an earlier check may have named a window too small for the usual sample."""
        return min(self.probe.tally.window or _SAMPLE_BYTES, _SAMPLE_BYTES) // 2

    @property
    def plain(self) -> Ruler:
        return self.ruler(PLAIN) or Ruler.guessed()

    def ruler(self, layout: Layout) -> Ruler | None:
        """None where the endpoint refuses this layout, or its counts do not grow with the prompt."""
        if layout not in self._rulers:
            self._rulers[layout] = self._calibrated(layout)
        return self._rulers[layout]

    def _calibrated(self, layout: Layout) -> Ruler | None:
        plain = None if layout is PLAIN else self.ruler(PLAIN)
        skipped = layout is TOOL and "tools" in self.probe.job.skipped
        if skipped or not self.probe.has(*layout.needs) or not (plain or layout is PLAIN):
            return None
        points = []
        for units in (1, self._sample_units(layout)):
            exchange = self.probe.send(self.request(layout, (units, 0), fresh=True))
            if not exchange.answered or not (tokens := counted(exchange)):
                return None
            points.append((units, tokens))
        (few, short), (many, long) = points
        if long - short < many - few:
            return None
        per_letter = plain.per_letter if plain else (long - short) / (many - few) / len(ALPHABET)
        return Ruler.through(layout, (few, short), (many, long), per_letter)

    def request(self, layout: Layout, size: Size, mode: Mode = WHOLE, cap: int = 0, *, fresh: bool = False) -> Request:
        """A `fresh` prompt starts as no other does, whatever the seed, so that no cache can lower its count."""
        opening = "".join(f" {secrets.choice(ALPHABET)}" for _ in range(6)) if fresh else _SHARED_OPENING
        prompt = Prompt(cap=cap or self.least_cap, **layout.options(_FIRST_WORD + opening, *size))
        return self.probe.build(prompt, mode)

    def overflow(self, ruler: Ruler, tokens: int, mode: Mode = WHOLE) -> Trial:
        """A prompt of at least this size, which is expected to be refused and so to cost nothing."""
        size = ruler.size_for(tokens, at_least=True)
        self.require(ruler, size, mode.n * self.least_cap)
        return self.send(ruler, size, replace(self.request(ruler.layout, size, mode, fresh=True), legal=False))

    def fill(self, ruler: Ruler, tokens: int, mode: Mode = WHOLE, cap: int = 0) -> Trial:
        """A prompt of at most this size. If it is served, its count corrects the ruler."""
        size = ruler.size_for(tokens)
        for fresh in (False, True):
            self.require(ruler, size, mode.n * min(cap or self.least_cap, tokens))
            request = replace(self.request(ruler.layout, size, mode, cap, fresh=fresh), legal=False)
            trial = self.send(ruler, size, request)
            if not trial.cut:
                break
        if trial.exchange.answered and (count := counted(trial.exchange)):
            ruler.correct(size, count)
        return trial

    def require(self, ruler: Ruler, size: Size, output: int) -> None:
        """Even a call that should be refused must be one that the budget could pay for."""
        cost, limit = _cost(ruler, size, output), self.probe.profile.rate_limit
        if limit and limit.tokens and cost > limit.tokens and shares_main_key(self.probe.target):
            raise OverBudget(
                f"A prompt of {ruler.tokens(size):,} tokens is over this key's token limit. Use another key."
            )
        if cost > self.spare:
            raise self.over_budget(cost)

    def send(self, ruler: Ruler, size: Size, request: Request) -> Trial:
        tokens = ruler.tokens(size)
        reserve = _cost(ruler, size, request.choice_count * min(request.cap or 0, tokens))
        sender, window = self.probe.sender, self.probe.tally.window
        fits = window is not None and tokens + (request.cap or 0) < window
        flaw = "a full window" if fits else TOO_LARGE_A_CAP if window and tokens < window else "too long a prompt"
        exchange = sender.once(request, reserve, flaw=flaw, rule=legal_request if fits else not_retried)
        limited = exchange.status == 429 and not too_long(exchange)
        if (limited and not waiting_cannot_help(exchange)) or exchange.ending is Ending.TIMEOUT:
            exchange = sender.send_with_retries(request, reserve, flaw=flaw)
        if exchange.refusal in (Refusal.PLAN, Refusal.RATE) and not too_long(exchange):
            raise OverBudget(f"A token limit refuses a prompt of {tokens:,} tokens first. {HIGHER_PLAN}")
        if reason := sender.why_void(exchange):
            raise Inconclusive(reason)
        return Trial(exchange, ruler, size)


def _cost(ruler: Ruler, size: Size, output: int) -> int:
    tokens = ruler.tokens(size)
    return tokens + ruler.slack(tokens) + output
