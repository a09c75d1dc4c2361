"""The x-ratelimit-* headers are there, can be read, and tell the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rate_limit.history import Terms, alone, finished_s, mode_of, served
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule, shown, universal_rule
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage
from inferproof.wire.quota import FIELDS, KINDS, Kind, Quota, header_name, quota_header

_FOREIGN = Tolerance.FOREIGN_RATE_HEADERS
_FORMAT = "rate-limit.header-format"


@universal_rule(
    _FORMAT,
    SHOULD,
    "A quota's limit and remainder are whole numbers with 0 <= remaining <= limit, and its reset is a Go duration.",
    why="Clients pace themselves by these headers. A placeholder stalls them, and another format crashes them.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.GATEWAY,
    optional=True,
)
def header_format(call: Exchange) -> Judgement:
    if not any(name.startswith("x-ratelimit-") for name, _ in call.headers):
        return None
    judgement: Judgement = None
    for kind in KINDS:
        quota = Quota.of(call, kind)
        limit, remaining, reset = (call.header(header_name(field, kind)) for field in FIELDS)
        if limit is not None and not quota.limit:
            return Broken("a limit of 1 or more", f"{header_name('limit', kind)}: {shown(limit)}")
        if remaining is not None and (quota.remaining is None or quota.remaining > (quota.limit or quota.remaining)):
            return Broken(f"from 0 to {limit or 'the limit'}", f"{header_name('remaining', kind)}: {shown(remaining)}")
        if reset is not None and quota.reset_s is None:
            tolerance = Tolerance.RESET_IN_SECONDS if reset.isdecimal() and len(reset) <= 5 else None
            got = f"{header_name('reset', kind)}: {shown(reset)}"
            judgement = Broken("a duration such as 6ms or 1m30s", got, tolerance)
        elif judgement is None and (limit or remaining or reset):
            judgement = HELD
    return judgement


@rule(
    "rate-limit.headers-present",
    SHOULD,
    "Replies carry the limit, remainder and reset of each declared quota, in every mode.",
    why="A client that cannot see its quota can only find the limit by running into it.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    optional=True,
)
def headers_present(*calls: Exchange, kind: Kind) -> Judgement:
    answers = [call for call in calls if served(call)]
    for field in FIELDS:
        lacking = [call for call in answers if quota_header(call, field, kind) is None]
        if lacking and len(lacking) < len(answers):
            name = header_name(field, kind)
            return Broken(f"{name} in every mode", f"none on {mode_of(lacking[0])}, though other replies have it")
    for call in [*answers, *(call for call in calls if call.status == 429)]:
        if missing := [header_name(field, kind) for field in FIELDS if quota_header(call, field, kind) is None]:
            return Broken(f"{', '.join(missing)} on every reply", f"missing from an HTTP {call.status}", _FOREIGN)
    return HELD if answers else None


@dataclass(frozen=True)
class _Step:
    """What the remainder did from one served call to the next in the same mode, with nothing in between."""

    fall: int
    least: float  # it must fall by this, even in a bucket, unless a window ended
    charge: int  # what one call is worth
    refill: float


def _steps(history: Sequence[Exchange], kind: Kind, terms: Terms, *, streamed: bool) -> list[_Step]:
    lone, steps = set(alone(history)), []
    for call, later in pairwise(sorted(history, key=lambda one: one.started_s)):
        before, after = Quota.of(call, kind).remaining, Quota.of(later, kind).remaining
        alike = all(one in lone and served(one) and one.request.streams == streamed for one in (call, later))
        refill = (finished_s(later) - call.started_s) * terms.limit(kind) / terms.window_s
        if alike and before is not None and after is not None and refill < terms.limit(kind) / 3:
            least = min(terms.least(one, kind) for one in (call, later))
            charge = max(terms.likely(one.request, kind) for one in (call, later))
            steps.append(_Step(before - after, least - refill, charge, refill))
    return steps


def _describes(history: Sequence[Exchange], kind: Kind, terms: Terms) -> bool:
    return {Quota.of(call, kind).limit for call in history} - {None} <= {terms.limit(kind)}


@rule(
    "rate-limit.headers-agree",
    SHOULD,
    "Quota headers give the declared limit, and a remainder that falls with use, in every mode.",
    why="A client that paces itself by a wrong remainder runs into 429s, or idles with quota to spare.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.GATEWAY,
    explained_by=(_FORMAT, "rate-limit.requests", "rate-limit.tokens"),
    repeat=Repeat.NOTHING,
    optional=True,
)
def headers_agree(*history: Exchange, kind: Kind, **facts: Any) -> Judgement:
    terms, name = Terms(**facts), header_name("remaining", kind)
    if not _describes(history, kind, terms):
        stated = next(one for call in history if (one := Quota.of(call, kind).limit) not in (None, terms.limit(kind)))
        return Broken(f"the declared {terms.limit(kind):,}", f"{header_name('limit', kind)}: {stated}", _FOREIGN)
    for streamed in (False, True):
        steps = _steps(history, kind, terms, streamed=streamed)
        # A remainder in whole numbers can hide a fall of under 1, so the steps must add up to more.
        telling = [step for step in steps if step.least >= step.charge / 4]
        if len(telling) > 1 and sum(step.least for step in telling) > 1 and all(step.fall <= 0 for step in steps):
            calls = f"{len(steps) + 1} {'streamed' if streamed else 'unstreamed'} calls in quick succession"
            return Broken(f"{name} to fall with use", f"no fall over {calls}")
    left = [one for call in history if served(call) and (one := Quota.of(call, kind).remaining) is not None]
    falls = any(after < before for before, after in pairwise(left))
    return _contradicts_a_refusal(history, kind, terms) or (HELD if falls else None)


def _contradicts_a_refusal(history: Sequence[Exchange], kind: Kind, terms: Terms) -> Broken | None:
    """This needs no quick succession, so it holds on a slow endpoint too."""
    name, left = header_name("remaining", kind), {Quota.of(call, kind).remaining for call in history}
    for refusal in (call for call in alone(history) if call.status == 429):
        before, remaining = terms.window_before(refusal, history), Quota.of(refusal, kind).remaining
        static = remaining is not None and left == {remaining} and sum(map(served, before)) > 1
        if static and terms.used(before, kind) >= 0.6:
            return Broken(f"{name} to fall with use", f"{remaining:,} on every reply until the quota was used up")
        burst = [call for call in before if call.started_s > refusal.started_s - terms.window_s / 2]
        spent = kind == "requests" and terms.used(burst, "requests") >= 1 and terms.used(before, "tokens") < 0.8
        if spent and (remaining or 0) > 1 + terms.limit(kind) // 10:
            return Broken(f"{name} of 0 on a call that is refused for it", f"{remaining:,}")
    return None


@rule(
    "rate-limit.charged-once",
    SHOULD,
    "A call is charged to the quota once, streamed or not.",
    why="A client that streams gets only half of the quota that it pays for.",
    source=sources.DECLARED,
    stage=Stage.GATEWAY,
    explained_by=(_FORMAT,),
    repeat=Repeat.NOTHING,
    optional=True,
)
def charged_once(*history: Exchange, kind: Kind, **facts: Any) -> Judgement:
    terms = Terms(**facts)
    if not _describes(history, kind, terms):
        return None
    steps = {streamed: _steps(history, kind, terms, streamed=streamed) for streamed in (False, True)}
    for streamed, own in steps.items():
        if not own or any(step.fall < 1.6 * step.charge for step in own):
            continue
        # A token charge may be any estimate, so it is double only beside the other mode's.
        others = [step.fall / step.charge + min(step.refill / step.charge, 0.25) for step in steps[not streamed]]
        beside = 0.5 < max(others, default=0) <= min(step.fall / step.charge for step in own) / 1.4
        if (beside and kind == "tokens") or (kind == "requests" and len(own) > 1 and len({s.fall for s in own}) == 1):
            return Broken(
                f"{header_name('remaining', kind)} to fall by at most about {own[0].charge:,} a call",
                f"a fall of {own[0].fall:,} for each {'streamed' if streamed else 'unstreamed'} call",
            )
    return HELD if any(0 < step.fall < 1.6 * step.charge for step in steps[True]) else None


@rule(
    "rate-limit.reset",
    SHOULD,
    "A quota's reset header is the time until the quota is full again.",
    why="A client that waits for the reset and then sends a batch is refused, or has waited far too long.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.GATEWAY,
    explained_by=(_FORMAT, "rate-limit.headers-agree"),
    repeat=Repeat.NOTHING,
    optional=True,
)
def reset(*history: Exchange, kind: Kind, **facts: Any) -> Judgement:
    terms, name, lone = Terms(**facts), header_name("reset", kind), alone(history)
    resets = {call: one for call in lone if (one := Quota.of(call, kind).reset_s) is not None}
    if not resets or not _describes(history, kind, terms):
        return None
    for call in filter(served, resets):
        # A sliding counter remembers a call for two windows, and a late charge can put a bucket in debt.
        if resets[call] > 3 * terms.window_s + 1:
            return Broken(f"at most about the window of {terms.window_s:g} s", f"{name}: {call.header(name)}")
    rounding_s = 1.0 if all(one.is_integer() for one in resets.values()) else 0.02
    for call, later in pairwise(sorted(history, key=lambda one: one.started_s)):
        # A served call's own tokens may be booked after its headers have left.
        if call not in resets or later not in lone or (kind == "tokens" and served(call)):
            continue
        waited_s, remaining = later.started_s - finished_s(call), Quota.of(later, kind).remaining
        full = terms.limit(kind) - terms.most(call.request, kind) - 1.5 * terms.most(later.request, kind)
        if waited_s >= resets[call] + rounding_s and remaining is not None and remaining < full:
            return Broken(
                f"a full quota once {name}: {call.header(name)} has passed",
                f"{remaining:,} of {terms.limit(kind):,} left after {waited_s:.2f} s without a call",
            )
    return HELD if any(call.status == 429 and wait_s > 0 for call, wait_s in resets.items()) else None
