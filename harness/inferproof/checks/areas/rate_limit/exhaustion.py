"""Using up the request and the token quota, and judging all that shows on the way."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from inferproof.checks.areas.rate_limit.calls import Maker
from inferproof.checks.areas.rate_limit.draining import Drain
from inferproof.checks.areas.rate_limit.refused import judge_refusals, retry, time_refusals
from inferproof.checks.areas.rate_limit.traffic import SHORT_WINDOW_S, Traffic, traffic_of
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.catalogue import rules_in
from inferproof.rules.rate_limit import admission, headers, refusals
from inferproof.rules.rate_limit.history import limited, mode_of, served
from inferproof.wire.exchange import COMPLETIONS, Exchange
from inferproof.wire.quota import Kind

_ON_THE_WAY = [rule for rule in rules_in(headers, refusals) if rule is not refusals.oversize]
_LONE_CALLS = 3  # in each mode: two steps of the remainder
_TOKEN_CALLS = 8  # that fill the token quota
_LARGEST_CALL = 0.6  # of the token quota
_MOST_ANSWERS = 100
_OVERSIZE = 1.3


@check([admission.requests, *_ON_THE_WAY], Phase.EXHAUSTING)
def request_limit(probe: Probe) -> None:
    """Use up the request quota, one by one and all at once, then try every mode and the stated wait."""
    traffic = traffic_of(probe)
    calls = traffic.calls
    if not traffic.limit.requests:
        probe.inconclusive("The profile's [rate_limit] states no limit on requests.", admission.requests)
        return
    whole, stream = calls.maker(WHOLE), calls.maker(calls.stream)
    drain = Drain(traffic, "requests", [whole, stream], [calls.maker(mode) for mode in calls.modes[1:]])
    opening = [whole] * _LONE_CALLS + [stream] * _LONE_CALLS
    with _headers_in_any_case(traffic, "requests", opening):
        traffic.require(1.2)
    drain.burst(opening)
    if drain.refusals:
        time_refusals(traffic)
    _finish(drain)


@check([admission.tokens, *_ON_THE_WAY], Phase.EXHAUSTING)
def token_limit(probe: Probe) -> None:
    """Use up the token quota with streamed prompts, then with unstreamed ones."""
    traffic = traffic_of(probe)
    calls = traffic.calls
    if not traffic.limit.tokens:
        probe.inconclusive("The profile's [rate_limit] states no limit on tokens.", admission.tokens, refusals.oversize)
        return
    length = calls.length_for(_call_tokens(traffic))
    streamed = replace(calls.stream, parts=Mode(parts=True) in calls.modes)
    legacy = Mode(COMPLETIONS) in calls.modes and _has_time(traffic)
    with _headers_in_any_case(traffic, "tokens", [calls.maker(WHOLE, 200), calls.maker(calls.stream, 200)]):
        traffic.require(1.5, calls.prompt(WHOLE, length))
    seen: list[Exchange] = []
    for mode, sweep in ((streamed, calls.modes), (Mode(COMPLETIONS) if legacy else WHOLE, [])):
        make = calls.maker(mode, length)
        traffic.require(1.5, make())
        heavy = calls.maker(
            mode, calls.length_for(min(2 * _call_tokens(traffic), _LARGEST_CALL * traffic.limit.tokens))
        )
        drain = Drain(traffic, "tokens", [make], [calls.maker(other, length) for other in sweep], heavy)
        drain.burst([calls.maker(mode, min(length, calls.length_for(traffic.limit.tokens / 7)))] * _LONE_CALLS)
        if sweep and not traffic.limit.requests and drain.refusals:
            time_refusals(traffic, length)
        seen += drain.history
        probe.judge(headers.charged_once, *seen, kind="tokens", **traffic.facts)
        if not _finish(drain, fully=bool(sweep)):
            return


@check([admission.tokens], Phase.EXHAUSTING)
def token_limit_on_output(probe: Probe) -> None:
    """Use up the token quota with long answers to a short prompt."""
    traffic = traffic_of(probe)
    calls = traffic.calls
    if not traffic.limit.tokens or probe.tally.score(admission.tokens).broken:
        return
    makers = [make for make in [_long_answers(traffic)] if make]
    length = calls.length_for(_call_tokens(traffic))
    if not makers and Mode(COMPLETIONS) in calls.modes and _has_time(traffic):
        makers.append(calls.maker(WHOLE, length))
    if probe.thorough:
        makers += [calls.maker(mode, length) for mode in calls.modes[1:]]
    for make in makers:
        traffic.require(1.5, make())
        drain = Drain(traffic, "tokens", [make])
        drain.burst([make])
        if drain.in_doubt:
            drain.follow_up()
        _judge_admission(drain)


@check([refusals.oversize], Phase.EXHAUSTING)
def oversized_request(probe: Probe) -> None:
    """Send one prompt that is larger than the whole token limit."""
    traffic = traffic_of(probe)
    calls, terms = traffic.calls, traffic.terms
    if not terms.tokens:
        raise Inconclusive("The profile's [rate_limit] states no limit on tokens.")
    length = int(_OVERSIZE * terms.tokens / min(terms.density, 0.25))
    request = replace(calls.prompt(WHOLE, length), legal=False)
    if calls.window and terms.most(request, "tokens") > calls.window:
        raise Inconclusive("A prompt over the token limit would not fit the context window. Use a lower limit.")
    exchange = traffic.one(request, slight=True)
    probe.judge(refusals.oversize, exchange)
    if served(exchange):
        traffic.mark_used()
        probe.unsupported("The limiter admits a call of any size, and charges it afterwards.", refusals.oversize)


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

    return partial(calls.answer, WHOLE, spoken) if enough(cap) and enough(spoken := calls.speaks_for(cap)) else None


@contextlib.contextmanager
def _headers_in_any_case(traffic: Traffic, kind: Kind, makers: list[Maker]) -> Iterator[None]:
    """A quota that is too dear to use up still shows its headers."""
    try:
        yield
    except Inconclusive:
        _judge_headers(traffic, kind, [traffic.one(make(), slight=True) for make in makers])
        raise


def _judge_headers(traffic: Traffic, kind: Kind, history: list[Exchange]) -> None:
    probe = traffic.probe
    kinds = {(mode_of(one), one.status, frozenset(dict(one.headers))): one for one in traffic.history}
    probe.judge(headers.headers_present, *kinds.values(), kind=kind)
    probe.judge(headers.headers_agree, *history, kind=kind, **traffic.facts)
    if kind == "requests":
        probe.judge(headers.charged_once, *history, kind=kind, **traffic.facts)
    probe.inconclusive(
        "The replies carry no quota headers that show it.",
        *(headers.header_format, headers.headers_agree, headers.charged_once, headers.reset),
    )


def _finish(drain: Drain, *, fully: bool = True) -> bool:
    """False where the limit is known not to hold. The window's length and the stated wait need trying only once."""
    traffic, kind = drain.traffic, drain.kind
    start = traffic.history.index(drain.history[0])
    burst = list(drain.history)
    try:
        if fully or drain.in_doubt:
            drain.follow_up()
    finally:
        _judge_admission(drain)
        judge_refusals(traffic, drain.refusals)
    _judge_headers(traffic, kind, burst)
    if fully and drain.refusals and not drain.proven_over:
        retry(traffic)
        traffic.probe.judge(headers.reset, *traffic.history[start:], kind=kind, **traffic.facts)
    return not drain.proven_over


def _judge_admission(drain: Drain) -> None:
    traffic, probe = drain.traffic, drain.traffic.probe
    rule = admission.requests if drain.kind == "requests" else admission.tokens
    judgement = probe.judge(rule, *drain.history, **traffic.facts)
    if drain.in_doubt or not any(map(limited, drain.history)):
        traffic.doubted.add(drain.kind)
    if judgement is None or drain.kind in traffic.doubted:
        probe.inconclusive(_why_unsettled(drain), rule)
    if drain.kind in traffic.doubted:
        probe.tally.score(rule).held = 0  # that the limit held in one mode does not settle another


def _why_unsettled(drain: Drain) -> str:
    if not any(map(served, drain.history)):
        return f"The key was refused from the first call on ({drain.history[0].summary()}). Give it quota."
    if not any(map(limited, drain.history)):
        return "No 429 came, but the calls took too long to prove that one was due. A longer window would settle it."
    if drain.in_doubt:
        advice = "A longer window would settle it." if drain.traffic.can_wait else drain.traffic.too_long()
        return f"More than the limit was served, but the quota may have come back meanwhile. {advice}"
    return f"Another limit was reached before the one on {drain.kind}. A key with only that limit would settle it."
