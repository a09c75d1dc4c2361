"""Filling the slots for calls at a time, and seeing that they all come back."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.rate_limit.refused import judge_refusals
from inferproof.checks.areas.rate_limit.sharing import on_each_route
from inferproof.checks.areas.rate_limit.traffic import MOST_AT_ONCE, Traffic
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.modes import WHOLE
from inferproof.checks.probe import Probe
from inferproof.rules.rate_limit import concurrency as rules
from inferproof.rules.rate_limit.history import finished_s, limited, served
from inferproof.rules.rule import Broken

Span = tuple[float, float]
_TRIES = 3
_HOLD_S = 0.25
_LONGER = 3  # times, for the streams of each further try
_CAPS = (24, 256)
_BEYOND = 2  # calls past the limit
_MOMENTS = (0.15, 0.3)  # of the streams' expected length


@check([rules.concurrency, rules.slots_freed], Phase.EXHAUSTING)
def concurrency_limit(probe: Probe) -> None:
    """Hold every slot with a stream and send more; then end calls badly, and count the slots again."""
    traffic = probe.shared(Traffic)
    slots = traffic.limit.concurrent
    if not slots:
        raise Inconclusive("The profile's [rate_limit] states no limit on concurrent calls.")
    if slots > MOST_AT_ONCE or (traffic.limit.requests or slots + 1) <= slots:
        raise Inconclusive(f"A key that allows more requests than slots, and at most {MOST_AT_ONCE}, would settle it.")
    on_each_route(probe, [rules.concurrency, rules.slots_freed], lambda traffic, _: _fill_slots(traffic, slots))


def _fill_slots(traffic: Traffic, slots: int) -> None:
    probe = traffic.probe
    holder, span_s = _holder(traffic, slots)
    probe.inconclusive(
        "The streams did not hold every slot at once. Longer answers, or higher limits on the key, would settle it.",
        *(rules.concurrency, rules.slots_freed),
    )
    if _overfills(traffic, slots, span_s):
        return
    endings = _end_badly(traffic, holder)
    traffic.wait_until(finished_s(endings[0]) + 2 * span_s[1])  # an abandoned answer may be written to its end
    for _ in range(_TRIES):
        traffic.make_room([holder] * (slots + _BEYOND))
        wave = traffic.send([holder] * (slots + _BEYOND))
        if isinstance(probe.judge(rules.concurrency, *wave, limit=slots), Broken) or sum(map(served, wave)) <= slots:
            break
    if probe.judge(rules.slots_freed, *endings, *wave, limit=slots, last=len(wave)) or not traffic.can_wait:
        return
    if any(map(limited, wave)) and sum(map(served, wave)) < slots:
        for _ in range(slots - 1):
            endings += [] if limited(endings[-1]) else _end_badly(traffic, holder)
        traffic.rest_fully()
        probe.judge(rules.slots_freed, *endings, traffic.one(traffic.calls.prompt(WHOLE)), limit=slots, last=1)


def _overfills(traffic: Traffic, slots: int, span_s: Span) -> bool:
    """Whether a call got in while streams held every slot."""
    for attempt in range(_TRIES):
        holder, _ = _holder(traffic, slots, _LONGER**attempt)
        traffic.make_room([holder] * (slots + _BEYOND))
        held = _hold_and_intrude(traffic, holder, slots, span_s)
        if not any(map(served, traffic.on_route)):
            raise Inconclusive(f"The key for [rate_limit] must work for this model, and gets {held[0].summary()}")
        judge_refusals(traffic, [[call] for call in held if limited(call)])
        if isinstance(judgement := traffic.probe.judge(rules.concurrency, *held, limit=slots), Broken):
            return True
        times = [call.reply.token_times_s for call in held[:slots]]
        treated_alike = len({served(call) for call in held[slots:]}) == 1
        if (judgement and treated_alike) or not all(times) or not traffic.can_wait:
            break
        # An intruder came too early or too late, or was slow. The streams' own times aim it better.
        span_s = max(one[0] for one in times), min(one[-1] for one in times)
    return False


def _holder(traffic: Traffic, slots: int, stretch: int = 1) -> tuple[Request, Span]:
    """A stream that lasts long enough to be overlapped, and leaves room in the token quota; and when it will run."""
    pace, terms = traffic.calls.pace, traffic.terms
    if pace is None:
        raise Inconclusive("Only a stream that arrives as it is generated shows when a call is running.")
    cap = min(stretch * max(max(_HOLD_S, 4 * pace.first_token_s) / pace.token_s, _CAPS[0]), _CAPS[1])
    if terms.tokens:
        cap = min(cap, 0.9 * terms.tokens / (slots + _BEYOND) - terms.overhead - 24)
    if cap < _CAPS[0] / 2:
        raise Inconclusive("The token limit is reached before the slots are full. A higher one would settle it.")
    span_s = pace.first_token_s, pace.first_token_s + cap * pace.token_s
    return traffic.calls.answer(traffic.calls.stream, int(cap)), span_s


def _hold_and_intrude(traffic: Traffic, holder: Request, slots: int, span_s: Span) -> list[Exchange]:
    """The intruders come once the streams have begun, which is when a slot that is freed early is free."""
    calls = traffic.calls
    intruders = [calls.prompt(mode) for mode in (WHOLE, calls.stream)]
    with ThreadPoolExecutor(1 + len(intruders)) as pool:
        started_s, sending = time.monotonic(), [pool.submit(traffic.send, [holder] * slots)]
        for request, moment in zip(intruders, _MOMENTS, strict=True):
            traffic.wait_until(started_s + span_s[0] + moment * (span_s[1] - span_s[0]))
            sending.append(pool.submit(traffic.send, [request]))
        return [call for sent in sending for call in sent.result()]


def _end_badly(traffic: Traffic, holder: Request) -> list[Exchange]:
    plain = replace(traffic.calls.prompt(WHOLE), legal=False)
    requests = [
        replace(holder, leave_after_events=2),
        plain.with_fields(temperature=99),
        plain.with_fields(model="inferproof-no-such-model"),
    ]
    endings = []
    for request in requests:
        if limited(ending := traffic.one(request)):
            traffic.mark_used()
            traffic.rest()
            ending = traffic.one(request)
        endings.append(ending)
        if limited(ending):
            break
    return endings
