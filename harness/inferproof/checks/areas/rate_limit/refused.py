"""Following up a refusal: its status, how soon it comes, and the wait that it names."""

from collections.abc import Hashable

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.calls import SAMPLE_CAP
from inferproof.checks.areas.rate_limit.traffic import Traffic
from inferproof.checks.modes import WHOLE
from inferproof.rules.rate_limit import refusals
from inferproof.rules.rate_limit.history import alone, finished_s, limited, mode_of, served
from inferproof.wire.retries import LONGEST_WAIT_S
from inferproof.wire.retry_after import retry_after_s

_TIMED_PAIRS = 3
_GRACE_S = 0.03  # two clocks never agree to the millisecond
_TRIES_FOR_A_REFUSAL = 3


def judge_refusals(traffic: Traffic, lone: list[list[Exchange]]) -> None:
    """A failure that names no limit is put down to one only if this key has been served a request of that form."""
    allowed = {_form(call) for call in traffic.history if served(call)}
    for attempts in lone:
        if limited(attempts[0]) or _form(attempts[0]) in allowed:
            traffic.probe.judge(refusals.status, *attempts)


def _form(call: Exchange) -> Hashable:
    return mode_of(call), call.request.choice_count, len(call.request.prompt.turns)


def time_refusals(traffic: Traffic, length: int = 0) -> None:
    """On a quota that has just been used up by prompts of this length."""
    calls = traffic.calls
    generation_s = calls.pace.token_s * SAMPLE_CAP if calls.pace else 0
    timed: list[Exchange] = []
    for _ in range(_TIMED_PAIRS if generation_s else 0):
        timed += [traffic.one(calls.answer(WHOLE, cap, length), slight=True) for cap in (1, SAMPLE_CAP)]
        if traffic.probe.judge(refusals.refused_before_work, *timed, generation_s=generation_s):
            return
        if any(map(served, timed)):
            break
    reason = "The quota came back, or the model was done, too soon for a refusal to be timed."
    traffic.probe.inconclusive(reason, refusals.refused_before_work)


def retry(traffic: Traffic) -> None:
    """Wait as the latest refusal says, sending nothing meanwhile, and try its request again."""
    probe, refusal = traffic.probe, traffic.history[-1]
    request = next(filter(limited, reversed(traffic.history)), refusal).request
    for _ in range(_TRIES_FOR_A_REFUSAL):
        if refusal.status != 429 or refusal not in alone(traffic.history):
            refusal = traffic.one(request, slight=True)
    stated_s = retry_after_s(refusal) if refusal.status == 429 else None
    if stated_s is None:
        probe.inconclusive("No refusal named a wait.", refusals.retry_after_works)
        return
    probe.inconclusive(f"The stated wait of {stated_s:,.0f} s is too long to try.", refusals.retry_after_works)
    # A wait far longer than the window is allowed, and need not be sat out if the call is served sooner.
    for wait_s in sorted({stated_s, min(stated_s, 2 * traffic.window_s + 1)}):
        if wait_s <= LONGEST_WAIT_S + 1:
            traffic.wait_until(finished_s(refusal) + wait_s + _GRACE_S)
            again = traffic.one(refusal.request, slight=True)
            if probe.judge(refusals.retry_after_works, refusal, again) or not limited(again):
                return
