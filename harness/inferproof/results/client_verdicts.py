"""Whether each agent client works on each of its routes, from the rules' results."""

from collections.abc import Collection, Iterator, Mapping

from inferproof.clients import Need, all_clients, needs_of, rule_of
from inferproof.results.checks import CheckResult, Finding, RouteResult
from inferproof.results.clients import LEFT_OUT, ClientResult
from inferproof.results.completeness import JUDGED
from inferproof.results.report import Report
from inferproof.vocabulary import Verdict

Results = Mapping[str, CheckResult]
_CUT_SHORT = ("--budget", "The run ended before")


def judge_clients(report: Report, required: Collection[str] = ()) -> list[ClientResult]:
    results, found = {result.id: result for result in report.checks or []}, []
    absent = {route for route, account in report.routes.items() if account.startswith("The endpoint does not offer")}
    for client_id, client in all_clients().items():
        for route in client.routes:
            one = ClientResult(id=client_id, name=f"{client.name} {client.version}", route=route, verdict="works")
            _judge(one, results, report.routes.get(route, LEFT_OUT), absent=route in absent)
            # A bare name asks for the routes that the target has, unless it has none of them.
            wanted = client_id in required and (route not in absent or absent >= client.routes.keys())
            one.required = (wanted or one.subject in required) and not one.left_out
            found.append(one)
    return found


def _judge(one: ClientResult, results: Results, account: str, *, absent: bool) -> None:
    own = rule_of(one.id)
    there = results[own].routes.get(one.route) if own in results else None
    refusal = account if absent else there.reason if there and there.verdict is Verdict.UNSUPPORTED else None
    hits = sorted(_hits(one, results), key=lambda hit: hit[0].silent)  # an error surfaces before a wrong answer does
    if refusal or hits:
        one.verdict, one.silent = "breaks", not refusal and hits[0][0].silent
        one.rules = list(dict.fromkeys([*[own] * bool(refusal), *(need.rule for need, _ in hits)]))
        one.reason = refusal or f"Expected {hits[0][1].expected}; got {hits[0][1].got}"
    elif own not in results or account != "tested":
        one.verdict, one.reason = "unknown", account if own in results else LEFT_OUT
    elif doubt := next(_doubts(one, results), None):
        one.verdict, one.reason = "unknown", doubt


def _hits(one: ClientResult, results: Results) -> Iterator[tuple[Need, Finding]]:
    never, needs = set(all_clients()[one.id].routes[one.route].never), needs_of(one.id, one.route)
    for rule in dict.fromkeys(need.rule for need in needs if need.rule in results):
        for breach in results[rule].breaches:
            matching = [need for need in needs if need.rule == rule and need.kind in breach.kind]
            if breach.route == one.route and matching and never.isdisjoint(breach.only_when):
                closest = max(matching, key=lambda need: len(need.kind))
                if not closest.tolerated:
                    yield closest, breach


def _doubts(one: ClientResult, results: Results) -> Iterator[str]:
    """That the model gave no chance to test a need is no doubt, unless that need has to be shown."""
    shown = [rule_of(one.id), *all_clients()[one.id].routes[one.route].shown]
    for rule in dict.fromkeys([*shown, *(need.rule for need in needs_of(one.id, one.route) if not need.tolerated)]):
        if rule not in results:
            yield f"It needs {rule}, which this run leaves out."
            continue
        there = results[rule].routes.get(one.route) or RouteResult(verdict=Verdict.INCONCLUSIVE)
        reason = there.reason or results[rule].reason or "No reply on this route put it to the test."
        unsettled = there.verdict is Verdict.ERROR or any(words in reason for words in _CUT_SHORT)
        if there.verdict not in JUDGED and ((rule in shown and not there.held) or unsettled):
            yield reason if rule == shown[0] else f"It needs {rule}. {reason}"
