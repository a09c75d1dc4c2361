"""The calls to time, fitted to what this endpoint takes, how fast it is and what the budget allows."""

from dataclasses import dataclass

from inferproof.api.capabilities import Capabilities
from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.values import as_int
from inferproof.job import Job
from inferproof.stages.prompts import STORY, filler
from inferproof.stages.sender import ProbeSender
from inferproof.wire.timing import ready_s
from inferproof.wire.window import quoted_window, stated_window
from inferproof_base.errors import UnreachableError

USUAL_TOKENS = 200
LONG_TOKENS = 1600  # past the 1,024 from which hosted caches work
FEW_WORDS, _SOME_WORDS = 16, 64
_SLOW_PREFILL_S = 0.5
_CALLS_IN_TIME = 40  # on a slow engine, calls shrink until about this many fit
_SHORT_CAP, _USUAL_CAP = 8, 32
_FEWEST_TOKENS_A_WORD, _MOST_TOKENS = 0.4, 100_000_000


@dataclass
class ProbePlan:
    capabilities: Capabilities
    window: int | None
    least_cap: int
    usual_cap: int
    streams: bool
    counted: bool = False  # the endpoint's usage follows the prompt
    tokens_per_word: float = 1.0
    template_tokens: float = 20.0
    usual_words: int = _SOME_WORDS
    long_words: int = _SOME_WORDS

    @property
    def charge(self) -> int:
        """What the budget takes for a prompt token. Without usage it has to count bytes."""
        return 1 if self.counted else 5

    def request(self, prompt: str, cap: int, *, stream: bool = True) -> Request:
        takes, stream = self.capabilities, stream and self.streams
        request = takes.request(Prompt([user(prompt)], cap=cap, stream=stream, stream_usage=takes.streams_usage))
        return request if request.streams == stream else request.changed(stream=stream)  # whatever extra_body says

    def shortest_answer(self, words: int, *, stream: bool = True) -> Request:
        return self.request(filler(words) + STORY, self.least_cap, stream=stream)

    def tokens(self, words: int) -> int:
        return round(self.template_tokens + words * self.tokens_per_word)

    def words(self, tokens: float) -> int:
        return max(FEW_WORDS, round((tokens - self.template_tokens) / self.tokens_per_word))


def make_plan(sender: ProbeSender) -> ProbePlan:
    job = sender.job
    takes = job.capabilities()
    with job.measuring_through(sender.send_with_retries):
        least_cap, streams = takes.least_cap, takes.streams
    plan = ProbePlan(takes, _known_window(job), least_cap, max(_USUAL_CAP, 4 * least_cap), streams)
    _count_tokens(sender, plan)
    exchange = sender.send_with_retries(plan.request(filler(FEW_WORDS) + STORY, _SHORT_CAP))
    plan.streams &= exchange.ok and exchange.reply.streamed
    if plan.least_cap == 1 and _took_s(exchange) > sender.duration_s / _CALLS_IN_TIME / 2:
        plan.usual_cap = _SHORT_CAP
    _choose_lengths(sender, plan)
    return plan


def credible(count: int | None) -> int:
    """A token count from the endpoint, or 0 where it is absent or absurd."""
    return count if count and 0 < count <= _MOST_TOKENS else 0


def _known_window(job: Job) -> int | None:
    stated = stated_window(job.target, job.preflight)
    return credible(as_int(job.report.traits.get("context_window")) or (stated.tokens if stated else None)) or None


def _count_tokens(sender: ProbeSender, plan: ProbePlan) -> None:
    few = sender.send_with_retries(plan.shortest_answer(FEW_WORDS, stream=False))
    if not few.answered:
        raise UnreachableError("The target does not answer a short prompt.", got=few.summary())
    some = sender.send_with_retries(plan.shortest_answer(_SOME_WORDS, stream=False))
    _calibrate(plan, FEW_WORDS, _prompt_tokens(few), _SOME_WORDS, _prompt_tokens(some))


def _took_s(exchange: Exchange) -> float:
    return exchange.ended_s - ready_s(exchange)


def _prompt_tokens(exchange: Exchange) -> int:
    return credible(exchange.reply.usage.prompt if exchange.reply.usage else None)


def _calibrate(plan: ProbePlan, words: int, tokens: int, more_words: int, more_tokens: int) -> None:
    if tokens and words < more_words and (more_tokens - tokens) / (more_words - words) >= _FEWEST_TOKENS_A_WORD:
        plan.counted, plan.tokens_per_word = True, (more_tokens - tokens) / (more_words - words)
        plan.template_tokens = tokens - words * plan.tokens_per_word


def _choose_lengths(sender: ProbeSender, plan: ProbePlan) -> None:
    tokens_left = sender.job.budget.tokens_left / plan.charge
    most = min(LONG_TOKENS, tokens_left / 25, 0.8 * plan.window if plan.window else LONG_TOKENS)
    # Upwards in steps, which finds a window that nobody declared and a prefill that is too slow for the full length.
    plan.long_words, quickest_s = _SOME_WORDS, None
    for tokens in (most / 4, most / 2, most):
        exchange = sender.send_with_retries(plan.shortest_answer(plan.words(tokens)))
        if not exchange.answered:
            plan.window = quoted_window(exchange.reply.error) or plan.window
            most = plan.tokens(plan.long_words)
            break
        plan.long_words, took_s = plan.words(tokens), _took_s(exchange)
        if plan.counted:
            _calibrate(plan, _SOME_WORDS, plan.tokens(_SOME_WORDS), plan.long_words, _prompt_tokens(exchange))
        quickest_s = min(quickest_s or took_s, took_s)
        if (excess := took_s / (sender.duration_s / _CALLS_IN_TIME)) > 1:
            most = min(tokens, max(tokens / excess, 3 * plan.tokens(FEW_WORDS)))
            plan.long_words = plan.words(most)
            break
        if tokens >= 2 * USUAL_TOKENS and took_s - quickest_s > _SLOW_PREFILL_S:
            break
    plan.usual_words = plan.words(min(USUAL_TOKENS, most / 2.5))
