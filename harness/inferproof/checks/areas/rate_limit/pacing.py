"""Steady traffic that keeps well under the declared limits."""

import math

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.sharing import on_each_route
from inferproof.checks.areas.rate_limit.traffic import SHORT_WINDOW_S, Traffic
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.probe import Probe
from inferproof.rules.rate_limit import admission, headers
from inferproof.rules.rate_limit.history import decided_s, finished_s, limited, served

_PACE = 0.62  # of the declared rate: a limit that is really half of it shows
_SLOW_PACE = 0.45  # where one call is so much of the quota that a limiter's rounding matters
_QUOTAS = 1.15  # a counter whose expiry is put off by every call shows only after a whole quota
_LONGEST_WINDOWS = 3
_CALLS_FOR_TOKENS = 16
_MOST_CALLS_UNASKED = 100


@check([admission.not_stricter], Phase.EXHAUSTING)
def paced_traffic(probe: Probe) -> None:
    """Send evenly at under two thirds of the declared rate, for more than a window."""
    limit = probe.shared(Traffic).limit
    if not (limit.requests or limit.tokens):
        raise Inconclusive("The profile's [rate_limit] states no limit on requests or tokens.")
    on_each_route(probe, [admission.not_stricter], _pace)


def _pace(traffic: Traffic, _: bool) -> None:
    probe, limit = traffic.probe, traffic.limit
    if traffic.broken(headers.charged_once):
        raise Inconclusive(f"What goes wrong here would follow from {headers.charged_once.id}. Fix that to settle it.")
    cheap = limit.window_s <= SHORT_WINDOW_S and (limit.requests or 0) <= _MOST_CALLS_UNASKED
    worth_pacing = cheap or probe.thorough or traffic.calls.starved
    if not worth_pacing and _judge(traffic, _opening_burst(traffic), rested=False):
        return
    if not traffic.can_wait:
        raise traffic.too_long()
    if not limit.requests:
        traffic.require_tokens(_QUOTAS)
    traffic.rest()
    history = _paced(traffic)
    if limited(history[-1]):
        traffic.rest_fully()
        history = _paced(traffic)
    _judge(traffic, history, rested=True)
    reason = "The calls took too long to come near the declared rate one by one. A lower limit would settle it."
    probe.inconclusive(reason, admission.not_stricter)


def _judge(traffic: Traffic, history: list[Exchange], *, rested: bool) -> bool:
    return bool(history and traffic.probe.judge(admission.not_stricter, *history, rested=rested, **traffic.facts))


def _opening_burst(traffic: Traffic) -> list[Exchange]:
    """What an earlier check had served within one window."""
    calls = list(filter(served, traffic.on_route))
    return [call for call in calls if finished_s(call) < calls[0].started_s + traffic.window_s]


def _paced(traffic: Traffic) -> list[Exchange]:
    """Each call takes the same share of both quotas. Ends at the first refusal."""
    calls, terms = traffic.calls, traffic.terms
    length = calls.length_for(terms.tokens / (terms.requests or _CALLS_FOR_TOKENS)) if terms.tokens else 0
    make = calls.maker(calls.starved or calls.stream, length)
    share = terms.share(make())
    traffic.require(_QUOTAS, make())
    history = [traffic.one(make())]
    for _ in range(math.ceil(_QUOTAS / share)):
        last = history[-1]
        if not served(last) or finished_s(last) > history[0].started_s + _LONGEST_WINDOWS * terms.window_s:
            break
        gap_s = terms.share(last.request) * terms.window_s
        evenly_s = last.started_s + gap_s / (_PACE if share <= 0.2 else _SLOW_PACE)
        traffic.wait_until(max(evenly_s, decided_s(last) + 1.001 * gap_s / admission.FASTEST_FAIR_PACE))
        history.append(traffic.one(make()))
    return history
