"""After a rule is broken: strip its request to what matters, and count how often it breaks."""

from collections.abc import Iterator

from inferproof.api.exchange import CAP_FIELDS, Ending, Exchange, Request
from inferproof.api.values import as_list
from inferproof.checks.probe import Probe
from inferproof.results.checks import Reproduction
from inferproof.results.tally import Breach, Case
from inferproof.rules.rule import AnyRule, Broken, Repeat

_TRIES = 3
_MOST_CALLS = 12
_DEAREST_CASE_BYTES = 20_000
_ESSENTIAL = {"model", "messages", "prompt", "input", *CAP_FIELDS}  # without its cap a call could cost anything


def minimise(probe: Probe, rule: AnyRule) -> None:
    score = probe.tally.score(rule)
    breach = score.smallest
    if breach is None or breach.reproduced or breach.tolerated or not _cheap_to_repeat(rule, breach.case):
        return
    first = breach.case.exchanges[0]
    if rule.universal and first.request.legal and first.ending is not Ending.LEFT:  # unstreamed, it might never end
        breach = _stripped(probe, rule, breach)
    score.smallest, other = breach, score.slowest
    if not _recurs(probe, rule, breach) and other and other is not breach and _cheap_to_repeat(rule, other.case):
        score.smallest = other if _recurs(probe, rule, other) else breach


def _recurs(probe: Probe, rule: AnyRule, breach: Breach) -> bool:
    tries = _TRIES if len(breach.case.exchanges) <= 4 else 1
    outcomes = [probe.rejudge(rule, breach.case)[1] for _ in range(tries)]
    breach.reproduced = Reproduction(broken=sum(isinstance(one, Broken) for one in outcomes), tries=tries)
    return breach.reproduced.broken > 0


def _cheap_to_repeat(rule: AnyRule, case: Case) -> bool:
    ended = all(one.ending not in (Ending.TIMEOUT, Ending.OVERRUN) for one in case.exchanges)
    own_quota = any(one.request.key == "rate-limit" or one.status == 429 for one in case.exchanges)
    return rule.repeat is not Repeat.NOTHING and case.size <= _DEAREST_CASE_BYTES and ended and not own_quota


def _stripped(probe: Probe, rule: AnyRule, breach: Breach) -> Breach:
    """Only for universal rules, which hold whatever the request is."""
    tried: set[Request] = set()
    while len(tried) < _MOST_CALLS:
        original = breach.case.exchanges[0]
        request = next((one for one in _simpler(original) if one not in tried), None)
        if request is None:
            break
        tried.add(request)
        # Not through the probe: a stripped request may be illegal, and must not be held against other rules.
        case = Case((probe.job.client.send(request, timeout_s=10 + 10 * original.ended_s),))
        judgement = probe.tally.evaluate(rule, case)
        same_way = case.exchanges[0].status == original.status
        if isinstance(judgement, Broken) and judgement.tolerance == breach.broken.tolerance and same_way:
            breach = Breach(case, judgement)
    return breach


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
