"""After a rule is broken: strip its request to what matters, and count how often it breaks."""

from collections.abc import Iterator

from inferproof.api.exchange import CAP_FIELDS, Ending, Exchange, Request
from inferproof.api.values import as_list
from inferproof.checks.probe import Probe
from inferproof.results.checks import Reproduction
from inferproof.results.tally import Breach, Case
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.rule import AnyRule, Broken, Repeat

_TRIES = 3
_MOST_CALLS = 12
_MOST_BREACHES = 4  # of one rule; the others keep the smallest case that the checks met
_DEAREST_CASE_BYTES = 20_000
_ESSENTIAL = {"model", "messages", "prompt", "input", *CAP_FIELDS}  # without its cap a call could cost anything


def minimise(probe: Probe, rule: AnyRule) -> None:
    breaches = sorted(probe.tally.score(rule).breaches.values(), key=lambda breach: breach.rank)
    for breach in breaches[:_MOST_BREACHES]:
        if not (breach.reproduced or breach.tolerated) and _cheap_to_repeat(probe, rule, breach.case):
            _minimise(probe, rule, breach)


def _minimise(probe: Probe, rule: AnyRule, breach: Breach) -> None:
    first = breach.case.exchanges[0]
    if rule.universal and first.request.legal and first.ending is not Ending.LEFT:  # unstreamed, it might never end
        _strip(probe, rule, breach)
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
    return rule.repeat is not Repeat.NOTHING and case.size <= _DEAREST_CASE_BYTES and ended and not own_quota


def _strip(probe: Probe, rule: AnyRule, breach: Breach) -> None:
    """Only for universal rules, which hold whatever the request is."""
    tried: set[Request] = set()
    while len(tried) < _MOST_CALLS:
        original = breach.case.exchanges[0]
        request = next((one for one in _simpler(original) if one not in tried), None)
        if request is None:
            break
        tried.add(request)
        # A stripped request may be illegal, and must not be held against other rules.
        case = Case((probe.sender.unjudged(request),))
        if is_server_error(case.exchanges[0]):
            break
        judgement = probe.tally.evaluate(rule, case)
        same_way = case.exchanges[0].status == original.status
        if isinstance(judgement, Broken) and probe.tally.known_breach(rule, case, judgement) is breach and same_way:
            breach.case, breach.broken = case, judgement


def _simpler(exchange: Exchange) -> Iterator[Request]:
    request = exchange.request
    if not request.generates:
        return
    # A breach can rest on the model's text, so a served request is made greedy: its curl line then shows the same.
    if exchange.accepted and "temperature" not in request.json:
        yield request.with_fields(temperature=0)
    # These fields are legal only together.
    needs = {
        "stream": ["stream_options"],
        "tools": ["tool_choice", "parallel_tool_calls"],
        "logprobs": ["top_logprobs"],
    }
    for name in request.json:
        keeps_it_greedy = exchange.accepted and (name, request.json[name]) == ("temperature", 0)
        if name not in _ESSENTIAL and not keeps_it_greedy:
            yield request.without(name, *needs.get(name, []))
    messages = as_list(request.json.get("messages"))
    plain = [{"role": "user", "content": "Hi"}]
    if messages and messages != plain and "response_format" not in request.json:
        yield request.with_fields(messages=plain)
