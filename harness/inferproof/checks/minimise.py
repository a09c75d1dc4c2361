"""After a rule is broken: strip its request to what matters, and count how often it breaks."""

import time

from inferproof.api.exchange import Ending, Request
from inferproof.checks.probe import Probe
from inferproof.checks.shrinking.search import StopShrinking, shrink
from inferproof.results.breaches import oddity
from inferproof.results.checks import Reproduction
from inferproof.results.tally import Breach, Case
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.rule import AnyRule, Broken, Repeat

_TRIES = 3
_MOST_CALLS = 12
_MOST_S = 30.0  # for one rule: these calls go one at a time, and a slow model would take an hour over them
_MOST_BREACHES = 4  # of one rule; the others keep the smallest case that the checks met
_LARGEST_CASE_BYTES = 20_000


def minimise(probe: Probe, rule: AnyRule) -> None:
    breaches = sorted(probe.tally.score(rule).breaches.values(), key=lambda breach: breach.rank)
    ends_s = time.monotonic() + _MOST_S
    for breach in breaches[:_MOST_BREACHES]:
        if not (breach.reproduced or breach.tolerated) and _cheap_to_repeat(probe, rule, breach.case):
            _minimise(probe, rule, breach, ends_s)
        if time.monotonic() > ends_s:
            break


def _minimise(probe: Probe, rule: AnyRule, breach: Breach, ends_s: float) -> None:
    first = breach.case.exchanges[0]
    if rule.universal and first.request.legal and first.ending is not Ending.LEFT:  # unstreamed, it might never end
        _strip(probe, rule, breach, ends_s)
    breach.reproduced = _repeated(probe, rule, breach.case)
    if breach.reproduced.broken or not breach.slowest or breach.slowest[0] is breach.case:
        return
    if _cheap_to_repeat(probe, rule, breach.slowest[0]) and (again := _repeated(probe, rule, breach.slowest[0])).broken:
        (breach.case, breach.broken), breach.reproduced = breach.slowest, again


def _repeated(probe: Probe, rule: AnyRule, case: Case) -> Reproduction:
    tries = _TRIES if len(case.exchanges) <= 4 else 1
    outcomes = [probe.rejudge(rule, case)[1] for _ in range(tries)]
    return Reproduction(broken=sum(isinstance(one, Broken) for one in outcomes), tries=tries)


def _cheap_to_repeat(probe: Probe, rule: AnyRule, case: Case) -> bool:
    if not all(map(probe.sender.may_repeat, case.exchanges)):
        return False
    ended = all(one.ending not in (Ending.TIMEOUT, Ending.OVERRUN) for one in case.exchanges)
    own_quota = any(one.request.key == "rate-limit" or one.status == 429 for one in case.exchanges)
    return rule.repeat is not Repeat.NOTHING and case.size <= _LARGEST_CASE_BYTES and ended and not own_quota


def _strip(probe: Probe, rule: AnyRule, breach: Breach, ends_s: float) -> None:
    """Only for universal rules, which hold whatever the request is."""
    original = breach.case.exchanges[0]

    def fails_alike(request: Request) -> bool:
        if time.monotonic() > ends_s:
            raise StopShrinking
        if oddity(request.body.decode("latin-1"), original.request.legal) > breach.case.rank[0]:
            return False
        # A stripped request may be illegal, and must not be held against other rules.
        case = Case((probe.sender.unjudged(request),))
        if is_server_error(case.exchanges[0]):
            raise StopShrinking
        judgement = probe.tally.evaluate(rule, case)
        if not isinstance(judgement, Broken) or case.exchanges[0].status != original.status:
            return False
        if alike := probe.tally.known_breach(rule, case, judgement) is breach:
            breach.case, breach.broken = case, judgement
        return alike

    if original.request.generates:
        shrink(original, fails_alike, most_calls=_MOST_CALLS)
