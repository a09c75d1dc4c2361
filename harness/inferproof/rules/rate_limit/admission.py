"""No more is admitted than the declared limits allow, and not far less."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rate_limit.history import Terms, alone, decided_s, finished_s, limited, mode_of, served
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage
from inferproof.wire.quota import KINDS, Kind

FASTEST_FAIR_PACE = 0.75  # of the declared rate
_FAIR_TRIAL = 0.4  # of a quota: less than this says nothing of where the limit is


def _within(history: Sequence[Exchange], kind: Kind, terms: Terms) -> Judgement:
    envelope, charges = terms.envelope(kind), terms.charges(history, kind)
    if not terms.explains(history, kind):
        span_s = max(charge.latest_s for charge in charges) - min(charge.earliest_s for charge in charges)
        modes = Counter(mode_of(call) for call in history if served(call))
        return Broken(
            f"a 429 beyond {envelope.limit:,} {kind} in {terms.window_s:g} s, by any kind of window or bucket",
            f"{'at least ' * (kind == 'tokens')}{sum(charge.amount for charge in charges):,} {kind} served in "
            f"{span_s:.2f} s, in these calls: {', '.join(f'{count:,} {mode}' for mode, count in modes.items())}",
        )
    for refusal in filter(limited, alone(history)):
        before = terms.window_before(refusal, history)
        if _reached(before, kind, terms) and envelope.fits_a_bucket(terms.charges(before, kind)):
            return HELD
    return None


def _reached(before: Sequence[Exchange], kind: Kind, terms: Terms) -> bool:
    """Whether it was this limit, and not the other, that refused the call after these."""
    requests, tokens = terms.used(before, "requests"), terms.used(before, "tokens")
    if kind == "requests":
        return requests >= 1 or (requests > 0 and tokens < 0.8)
    return tokens >= _FAIR_TRIAL and (requests < 1 or tokens >= 1)


@rule(
    "rate-limit.requests",
    MUST,
    "No more requests are admitted than the declared limit allows, on any route, in any mode, singly or at once.",
    why="One client can take the capacity that the limit was meant to keep for the others.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def requests(*history: Exchange, **terms: Any) -> Judgement:
    return _within(history, "requests", Terms(**terms))


@rule(
    "rate-limit.tokens",
    MUST,
    "No more tokens are admitted than the declared limit allows, on any route and in any mode, input or output.",
    why="Tokens are what costs money and GPU time, so a limit that misses some of them bounds neither.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def tokens(*history: Exchange, **terms: Any) -> Judgement:
    declared = Terms(**terms)
    judgement = _within(history, "tokens", declared)
    if isinstance(judgement, Broken) and replace(declared, counts_output=False).explains(history, "tokens"):
        return replace(judgement, tolerance=Tolerance.INPUT_ONLY_LIMIT)
    return judgement


@rule(
    "rate-limit.not-stricter",
    SHOULD,
    "Evenly paced traffic well under the declared limits is served.",
    why="A client that keeps to its quota is refused all the same, and cannot plan its work.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def not_stricter(*history: Exchange, rested: bool, **facts: Any) -> Judgement:
    """`rested`: the key was left alone for so long beforehand that no limiter can still remember it."""
    terms, last = Terms(**facts), history[-1]
    if not any(map(limited, history)):
        recent = [*terms.window_before(last, history), last]
        return HELD if max(terms.used(recent, kind) for kind in KINDS) >= _FAIR_TRIAL else None
    paced = all(
        later.started_s - decided_s(call) >= terms.share(call.request) * terms.window_s / FASTEST_FAIR_PACE
        for call, later in pairwise(history)
    )
    if not (rested and paced and limited(last)) or any(map(terms.underrated, history)):
        return None
    return Broken(
        f"every call served: they came one by one, at under {FASTEST_FAIR_PACE:.0%} of the declared rate",
        f"call {len(history)}, {mode_of(last)}, refused after {finished_s(last) - history[0].started_s:.1f} s with "
        + last.summary(),
    )
