"""How much of a load's prompts a perfect prefix cache would have held, beside what the target says that it held."""

import math
from array import array
from collections import Counter
from statistics import fmean

from inferproof.load.outcome import Outcome
from inferproof.load.prefixes import PLACES
from inferproof.load.workload.plan import Plan
from inferproof.results.gaps import Gap
from inferproof.results.load import Objective, PromptCache
from inferproof.target.profile import Prices

_SLOTS = 1 << 20
_LEAST_CACHED = 1024  # hosted services cache no shorter prompt
_LEAST_SLACK, _LARGEST_BLOCK = 160, 4096  # a cache holds whole blocks, and OpenAI's have 128 tokens
_BLOCK = 16  # tokens, as in vLLM
_LEAST_TURNS = 8
_MANY, _NEARLY_ALL = 0.25, 0.95


class Prefixes:
    """The tokens before each checksum that was seen. It has a fixed size: a new checksum may take an old one's slot."""

    def __init__(self) -> None:
        self._marks, self._tokens = array("I"), array("I")

    def enter(self, call: Outcome) -> int:
        """Gives the tokens of its prompt that an earlier call had too."""
        if not self._marks:
            self._marks, self._tokens = array("I", [0]) * _SLOTS, array("I", [0]) * _SLOTS
        slots = [hash(pair) % _SLOTS for pair in enumerate(call.marks)]
        known = next((n + 1 for n in reversed(range(len(slots))) if self._marks[slots[n]] == call.marks[n]), 0)
        # Counts are known only for whole prompts and replies. Between them, tokens are spread evenly over the bytes.
        counted = (
            n for n in reversed(range(known)) if self._marks[slots[n]] == call.marks[n] and self._tokens[slots[n]]
        )
        size, tokens = next(((PLACES[n], self._tokens[slots[n]]) for n in counted), (0, 0))
        in_prompt = max(call.input_tokens - tokens, 0) / max(call.prompt_size - size, 1)
        in_reply = call.output_tokens / max(call.size - call.prompt_size, 1)

        def tokens_at(place: float) -> int:
            past = place - call.prompt_size
            return min(round(call.input_tokens + past * (in_reply if past > 0 else in_prompt)), 0xFFFFFFFF)

        for n in range(known, len(slots)):  # a cancelled call never states its count
            self._marks[slots[n]], self._tokens[slots[n]] = call.marks[n], 0 if call.cancelled else tokens_at(PLACES[n])
        if not known:
            return 0
        shared = tokens_at(min(fmean(PLACES[known - 1 : known + 1]), call.prompt_size))
        return shared - shared % _BLOCK


class CacheUse:
    def __init__(self, plan: Plan) -> None:
        self._calibrations, self._prefixes = plan.calibrations, Prefixes()
        self._prompt = self._reusable = self._cached = 0
        self._stated = False
        self._prefill_s = max(filter(None, (calibration.prefill_s for calibration in plan.calibrations)), default=None)
        self._shortfalls: Counter[int] = Counter()  # of the later turns of sessions, in blocks
        self._block, self._least_hit, self._most_hit = 0, math.inf, 0
        self._longest_reply = 0

    def add(self, call: Outcome) -> None:
        if not (call.cap and (call.ok or call.cancelled)):
            return
        reusable = self._prefixes.enter(call) if call.marks else 0
        if call.cancelled:  # the engine keeps its prompt, and never says what it found
            return
        reusable = min(max(reusable, self._calibrations[call.kind].template_tokens), call.input_tokens)
        self._prompt += call.input_tokens
        self._reusable += reusable
        self._cached += call.cached_tokens
        self._stated |= call.states_cache
        self._block = math.gcd(self._block, call.cached_tokens)
        self._longest_reply = max(self._longest_reply, call.output_tokens)
        if self._prefill_s and call.ttft_s and self._stated:  # no call was prefilled in less than no time
            self._prefill_s = min(self._prefill_s, call.ttft_s / max(call.input_tokens - call.cached_tokens, 1))
        if call.continues and reusable >= _LEAST_CACHED:
            self._shortfalls[max(reusable - call.cached_tokens, 0) // _BLOCK] += 1
            self._least_hit = min(self._least_hit, call.cached_tokens)
            self._most_hit = max(self._most_hit, call.cached_tokens)

    def result(self, prices: Prices | None, engine_share: float | None = None) -> PromptCache | None:
        if not self._prompt:
            return None
        cache = PromptCache(
            prompt_tokens=self._prompt,
            reusable_tokens=self._reusable,
            cached_tokens=self._cached if self._stated else None,
            reusable_share=round(self._reusable / self._prompt, 4),
            cached_share=round(self._cached / self._prompt, 4) if self._stated else None,
            engine_share=engine_share,
        )
        if not self._stated and engine_share is None:
            return cache
        saved = self._cached if self._stated else (engine_share or 0) * self._prompt
        lost = max(self._reusable - saved, 0)
        if self._prefill_s:
            cache.saved_s, cache.lost_s = (round(tokens * self._prefill_s, 3) for tokens in (saved, lost))
        if prices and (each := self._price_of_a_miss(prices)) is not None:
            cache.saved_cost, cache.lost_cost = (round(tokens * each, 10) for tokens in (saved, lost))
            cache.currency = prices.currency
        if self._stated:
            self._judge_sessions(cache)
        return cache

    def _price_of_a_miss(self, prices: Prices) -> float | None:
        if prices.input is not None and prices.cached_input is not None:
            return float(prices.input - prices.cached_input) / 1e6
        return float(prices.gpu_hour) * self._prefill_s / 3600 if prices.gpu_hour and self._prefill_s else None

    def _judge_sessions(self, cache: PromptCache) -> None:
        """A turn misses when part of its session's previous prompt was not cached. The previous reply need not be."""
        varied = self._most_hit - self._least_hit > _LEAST_SLACK
        block = max(_LEAST_SLACK, self._block if varied and self._block <= _LARGEST_BLOCK else 0)
        slack = block + self._longest_reply
        turns = cache.later_turns = self._shortfalls.total()
        missed = cache.missed_turns = sum(n for blocks, n in self._shortfalls.items() if blocks * _BLOCK > slack)
        if turns < _LEAST_TURNS or missed < _MANY * turns:
            return
        found = f"{missed:,} of {turns:,} later turns did not find their session's previous prompt in the cache"
        if varied or missed < _NEARLY_ALL * turns:
            cache.problem = (
                f"{found}, and others found all or some of it. A balancer may be scattering each session over "
                "replicas: route by session or by prefix. With one replica, the cache is too small for these sessions."
            )
        else:
            cache.problem = (
                f"{found}: no more than the first {self._most_hit:,} tokens were ever reused. A gateway or template "
                "may be changing the prefix on each call, as with a timestamp: move that to the end. "
                "Or the cache is off, or must be asked for."
            )


def cache_objective(least: float, cache: PromptCache | None) -> tuple[Objective, Gap | None]:
    share = cache.hit_share if cache else None
    objective = Objective(
        name="cache_hit_share", bound="at least", limit=least, measured=share, met=(share or 0) >= least
    )
    if share is not None:
        return objective, None
    objective.unjudged, cure = "no call shared a prefix with another", "Use sessions, shared prefixes or a trace."
    if cache and cache.reusable_share:
        objective.unjudged = "the target states no cached tokens"
        cure = "Give --metrics-url, or have the server state them: vLLM needs --enable-prompt-tokens-details."
    return objective, Gap(
        cause=f"The objective on cache_hit_share could not be judged: {objective.unjudged}.", cure=cure
    )
