"""Using up the request and the token quota, and judging all that shows on the way."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.calls import EmbeddingCalls, Maker
from inferproof.checks.areas.rate_limit.draining import Drain
from inferproof.checks.areas.rate_limit.judging import finish, judge_admission, judge_headers
from inferproof.checks.areas.rate_limit.refused import time_refusals
from inferproof.checks.areas.rate_limit.sharing import on_each_route
from inferproof.checks.areas.rate_limit.traffic import SHORT_WINDOW_S, Traffic
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.catalogue import rules_in
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.rate_limit import admission, headers, refusals
from inferproof.rules.rate_limit.history import served
from inferproof.wire.quota import Kind

_ON_THE_WAY = [rule for rule in rules_in(headers, refusals) if rule is not refusals.oversize]
_LONE_CALLS = 3  # in each mode: two steps of the remainder
_TOKEN_CALLS = 8  # that fill the token quota
_LARGEST_CALL = 0.6  # of the token quota
_MOST_ANSWERS = 100
_QUOTAS_OF_A_DRAIN = 1.5
_OVERSIZE = 1.3


@check([admission.requests, *_ON_THE_WAY], Phase.EXHAUSTING)
def request_limit(probe: Probe) -> None:
    """Use up the request quota, one by one and all at once, then try every mode and the stated wait."""
    if probe.shared(Traffic).limit.requests:
        on_each_route(probe, [admission.requests, *_ON_THE_WAY], _use_up_requests, "requests")
    else:
        probe.inconclusive("The profile's [rate_limit] states no limit on requests.", admission.requests)


def _use_up_requests(traffic: Traffic, fully: bool) -> None:
    calls = traffic.calls
    whole, stream = calls.maker(WHOLE), calls.maker(calls.stream)
    sweep = [calls.maker(mode) for mode in calls.modes[1:]]
    timed = fully and calls.pace  # measured now, on the main key
    drain = Drain(traffic, "requests", [whole, stream])
    opening = [whole] * _LONE_CALLS + [stream] * _LONE_CALLS
    with _headers_in_any_case(traffic, "requests", opening):
        traffic.require(1.2)
    drain.burst(opening, sweep)
    if drain.refusals and timed:
        time_refusals(traffic)
    finish(drain, fully=fully)


@check([admission.tokens, *_ON_THE_WAY], Phase.EXHAUSTING)
def token_limit(probe: Probe) -> None:
    """Use up the token quota with streamed prompts, then with unstreamed ones."""
    if probe.shared(Traffic).limit.tokens:
        on_each_route(probe, [admission.tokens, *_ON_THE_WAY], _use_up_tokens, "tokens")
    else:
        probe.inconclusive("The profile's [rate_limit] states no limit on tokens.", admission.tokens, refusals.oversize)


def _use_up_tokens(traffic: Traffic, fully: bool) -> None:
    calls, limit = traffic.calls, traffic.terms.limit("tokens")
    streamed = replace(calls.stream, parts=Mode(parts=True) in calls.modes)
    timed = fully and not traffic.limit.requests and calls.pace
    with _headers_in_any_case(traffic, "tokens", [calls.maker(WHOLE, 200), calls.maker(calls.stream, 200)]):
        traffic.require_tokens(_QUOTAS_OF_A_DRAIN)
    length = calls.length_for(_call_tokens(traffic))
    lightest = min(length, calls.length_for(limit / 7))
    heaviest = calls.length_for(min(2 * _call_tokens(traffic), _LARGEST_CALL * limit))
    seen: list[Exchange] = []
    for mode in dict.fromkeys([streamed, WHOLE]) if fully or _has_time(traffic) else [streamed]:
        make, leading = calls.maker(mode, length), fully and mode == streamed
        traffic.require(_QUOTAS_OF_A_DRAIN, make())
        drain = Drain(traffic, "tokens", [make], calls.maker(mode, heaviest))
        sweep = [calls.maker(other, length) for other in calls.modes if leading]
        drain.burst([calls.maker(mode, lightest)] * _LONE_CALLS, sweep)
        if leading and timed and drain.refusals:
            time_refusals(traffic, length)
        seen += drain.history
        traffic.probe.judge(headers.charged_once, *seen, kind="tokens", **traffic.facts)
        if not finish(drain, fully=leading):
            return


@check([admission.tokens], Phase.EXHAUSTING)
def token_limit_on_output(probe: Probe) -> None:
    """Use up the token quota with long answers to a short prompt."""
    if probe.shared(Traffic).limit.tokens:
        on_each_route(probe, [admission.tokens], _use_up_with_answers)


def _use_up_with_answers(traffic: Traffic, _: bool) -> None:
    calls = traffic.calls
    if traffic.broken(admission.tokens):
        return
    traffic.require_tokens(_QUOTAS_OF_A_DRAIN)
    makers = [long] if (long := _long_answers(traffic)) else []
    if traffic.probe.thorough:
        makers += [calls.maker(mode, calls.length_for(_call_tokens(traffic))) for mode in calls.modes[1:]]
    for make in makers:
        traffic.require(_QUOTAS_OF_A_DRAIN, make())
        drain = Drain(traffic, "tokens", [make])
        drain.burst([make])
        if drain.in_doubt:
            drain.follow_up()
        judge_admission(drain)


@check([refusals.oversize], Phase.EXHAUSTING)
def oversized_request(probe: Probe) -> None:
    """Send each route one prompt that is larger than the whole token limit."""
    traffic = probe.shared(Traffic)
    if not traffic.limit.tokens:
        raise Inconclusive("The profile's [rate_limit] states no limit on tokens.")
    for calls in traffic.routes:
        if isinstance(calls, EmbeddingCalls):
            continue
        traffic.calls, terms = calls, calls.terms
        traffic.require_tokens(_OVERSIZE)
        length = int(_OVERSIZE * traffic.limit.tokens / min(terms.density, 0.25))
        request = replace(calls.prompt(WHOLE, length), legal=False)
        if calls.window and terms.most(request, "tokens") > calls.window:
            raise Inconclusive("A prompt over the token limit would not fit the context window. Use a lower limit.")
        exchange = traffic.one(request, slight=True)
        calls.probe.judge(refusals.oversize, exchange)
        if served(exchange):  # each further one would be paid for
            traffic.mark_used()
            raise Unsupported("The limiter admits a call of any size, and charges it afterwards.")
        if is_server_error(exchange):
            return


def _has_time(traffic: Traffic) -> bool:
    return traffic.window_s <= SHORT_WINDOW_S or traffic.probe.thorough


def _call_tokens(traffic: Traffic) -> float:
    """Small enough to find the limit closely, and large enough to pass it twice before the request limit."""
    share = 2.5 / traffic.limit.requests if traffic.limit.requests else 0
    return traffic.terms.limit("tokens") * min(max(share, 1 / _TOKEN_CALLS), _LARGEST_CALL)


def _long_answers(traffic: Traffic) -> Maker | None:
    """None where the model is too slow or too brief to write a quota's worth well within a window."""
    calls, terms = traffic.calls, traffic.terms
    if calls.pace is None:
        return None
    in_time = terms.window_s / 8 / calls.pace.token_s
    cap = int(min(_call_tokens(traffic) - terms.overhead - 16, (calls.window or 512) * 0.7, in_time))

    def enough(tokens: int) -> bool:
        most_calls = min(terms.requests or _MOST_ANSWERS, _MOST_ANSWERS, 4 * traffic.width)
        return tokens >= 2 * terms.overhead and tokens * most_calls >= 2 * terms.limit("tokens")

    return partial(calls.answer, WHOLE, spoken) if enough(cap) and enough(spoken := calls.tokens_written(cap)) else None


@contextlib.contextmanager
def _headers_in_any_case(traffic: Traffic, kind: Kind, makers: list[Maker]) -> Iterator[None]:
    """A quota that is too dear to use up still shows its headers."""
    try:
        yield
    except Inconclusive:
        judge_headers(traffic, kind, [traffic.one(make(), slight=True) for make in makers])
        raise
