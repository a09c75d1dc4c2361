"""Handing what a drained quota showed to the rules."""

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.draining import Drain
from inferproof.checks.areas.rate_limit.refused import judge_refusals, retry
from inferproof.checks.areas.rate_limit.traffic import SHORT_WINDOW_S, Traffic
from inferproof.rules.rate_limit import admission, headers
from inferproof.rules.rate_limit.history import limited, mode_of, served
from inferproof.vocabulary import Verdict
from inferproof.wire.quota import Kind

ADMISSION = {"requests": admission.requests, "tokens": admission.tokens}


def judge_headers(traffic: Traffic, kind: Kind, history: list[Exchange]) -> None:
    probe = traffic.probe
    kinds = {(mode_of(one), one.status, frozenset(dict(one.headers))): one for one in traffic.on_route}
    probe.judge(headers.headers_present, *kinds.values(), kind=kind)
    probe.judge(headers.headers_agree, *history, kind=kind, **traffic.facts)
    if kind == "requests":
        probe.judge(headers.charged_once, *history, kind=kind, **traffic.facts)
    probe.inconclusive(
        "The replies carry no quota headers that show it.",
        *(headers.header_format, headers.headers_agree, headers.charged_once, headers.reset),
    )


def finish(drain: Drain, *, fully: bool) -> bool:
    """False where the limit is known not to hold. The window's length and the stated wait need trying only once."""
    traffic, kind = drain.traffic, drain.kind
    start = traffic.history.index(drain.history[0])
    burst = drain.history
    try:
        if fully or drain.in_doubt:
            drain.follow_up()
    finally:
        judge_admission(drain)
        judge_refusals(traffic, drain.refusals)
    judge_headers(traffic, kind, burst)
    if fully and drain.refusals and not drain.proven_over:
        retry(traffic)
        traffic.probe.judge(headers.reset, *traffic.history[start:], kind=kind, **traffic.facts)
        # Half of a short window is a second or two, so the follow-up's refusal may be right by chance.
        if kind == "requests" and 1 < traffic.window_s <= SHORT_WINDOW_S:
            drain.use_up_afresh()
            retry(traffic)
    return not drain.proven_over


def judge_admission(drain: Drain) -> None:
    traffic, probe, name, rule = drain.traffic, drain.traffic.probe, drain.traffic.calls.name, ADMISSION[drain.kind]
    judgement = probe.judge(rule, *drain.history, **traffic.facts)
    if drain.in_doubt or not any(map(limited, drain.history)):
        traffic.doubted.add((name, drain.kind))
    if judgement is None or (name, drain.kind) in traffic.doubted:
        probe.tally.excuse(rule, Verdict.INCONCLUSIVE, _why_unsettled(drain), name)
    if (name, drain.kind) in traffic.doubted:  # that the limit held in one mode or route does not settle another
        probe.tally.score(rule, name).held = 0
        probe.tally.doubt(rule, _why_unsettled(drain))


def _why_unsettled(drain: Drain) -> str:
    if not any(map(served, drain.history)):
        return f"The key was refused from the first call on ({drain.history[0].summary()}). Give it quota."
    if not any(map(limited, drain.history)):
        return "No 429 came, but the calls took too long to prove that one was due. A longer window would settle it."
    if drain.in_doubt:
        advice = "A longer window would settle it." if drain.traffic.can_wait else drain.traffic.too_long()
        return f"More than the limit was served, but the quota may have come back meanwhile. {advice}"
    return f"Another limit was reached before the one on {drain.kind}. A key with only that limit would settle it."
