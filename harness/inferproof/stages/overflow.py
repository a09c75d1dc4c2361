"""The tokenizer's rung: a request that can be refused only once its tokens have been counted."""

from dataclasses import replace

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import user
from inferproof.stages.plan import ProbePlan
from inferproof.stages.prompts import ONE_WORD, filler
from inferproof.stages.rung import Flaw, Rung
from inferproof.stages.sender import ProbeSender
from inferproof.vocabulary import Stage
from inferproof.wire.failure import Cause, failure_cause
from inferproof.wire.window import quoted_window

_PROBE = "over the window"
_GUESSES = (9_000, 36_000)  # past the common small windows; the second is too dear to risk on a remote target
_LARGE_TOKENS = 20_000  # from here on, probes weigh on the link and on a token quota, and are few
_FEW_SAMPLES = 10
_PATIENCE_S = 5.0
_COUNT_MARGIN = 1.15
_LARGER = 2.5


def find_overflow(sender: ProbeSender, plan: ProbePlan) -> tuple[Rung | None, Rung | None]:
    """The probe at a smaller and a larger prompt size. None where no overflow that we can afford is refused."""
    guessed = None
    if plan.window is None:
        guessed = _guess(sender, plan)
        plan.window = quoted_window(guessed.refusal.reply.error) if guessed else None
    if plan.window is None:
        smaller = guessed
    elif smaller := _by_cap(sender, plan, plan.window, plan.usual_words):
        return smaller, _by_cap(sender, plan, plan.window, plan.long_words)
    else:
        smaller = _by_prompt(sender, plan, plan.window * (1.05 if plan.counted else 1.3) + 8) or guessed
    if smaller is None:
        return None, None
    return smaller, _by_prompt(sender, plan, _LARGER * (smaller.prompt_tokens or 0))


def _guess(sender: ProbeSender, plan: ProbePlan) -> Rung | None:
    for tokens in _GUESSES[: 2 if sender.job.target.is_loopback else 1]:
        started_s = sender.elapsed_s
        if rung := _by_prompt(sender, plan, min(tokens, sender.job.budget.tokens_left / 4)):
            return rung
        if sender.elapsed_s - started_s > _PATIENCE_S / 4:
            break
    return None


def _by_cap(sender: ProbeSender, plan: ProbePlan, window: int, words: int) -> Rung | None:
    """The prompt fits and so does the cap, but not both. It is as small as the timed calls, whatever the window."""
    cap = window - plan.tokens(words) // 2
    # If it is accepted, only hanging up on a stream keeps it from running to the cap.
    if not plan.streams or cap + 5 * plan.tokens(words) > sender.job.budget.tokens_left * 0.8:
        return None
    rung = _try(sender, plan, _overflowing(words, cap), words, cap + plan.tokens(words))
    return rung if rung and failure_cause(rung.refusal) is Cause.CONTEXT_WINDOW else None


def _by_prompt(sender: ProbeSender, plan: ProbePlan, tokens: float) -> Rung | None:
    cost = round(tokens * _COUNT_MARGIN)
    if cost > sender.job.budget.tokens_left / 3:
        return None
    return _try(sender, plan, _overflowing(plan.words(tokens)), plan.words(tokens), cost)


def _overflowing(words: int, cap: int | None = None) -> Flaw:
    def flaw(good: Request) -> Request:
        request = good.changed(turns=[user(filler(words) + ONE_WORD)], cap=cap or good.cap)
        return replace(request, leave_after_events=2 if cap else None)

    return flaw


def _try(sender: ProbeSender, plan: ProbePlan, flaw: Flaw, words: int, cost: int) -> Rung | None:
    request = replace(flaw(plan.shortest_answer(plan.usual_words)), legal=False)
    exchange = sender.past_throttle(request, timeout_s=_PATIENCE_S, reserve=cost)
    if not _is_overflow(exchange):
        return None
    # Having been refused, the probe is known to cost nothing.
    rung = Rung(_PROBE, Stage.TOKENIZER, flaw, exchange, reserve=0, prompt_tokens=plan.tokens(words))
    return replace(rung, most_samples=_FEW_SAMPLES) if cost > _LARGE_TOKENS else rung


def _is_overflow(exchange: Exchange) -> bool:
    """A 413 that says nothing of tokens is a limit on bytes, which the gateway keeps."""
    return failure_cause(exchange) is Cause.CONTEXT_WINDOW or exchange.status in (400, 422)
