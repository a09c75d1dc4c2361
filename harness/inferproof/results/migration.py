"""A stored report of an earlier release, in today's form."""

from typing import Any

from inferproof.api.values import as_dict, as_int, as_list, as_str, dicts, stated
from inferproof.results.breaches import ANY_ROUTE
from inferproof.results.checks import worst
from inferproof.target.retired import SUCCESSORS, only_route
from inferproof.vocabulary import Verdict

Data = dict[str, Any]


def migrated(report: Data) -> Data:
    """Changes `report` in place. What is damaged is left for validation to name."""
    faults = [as_dict(fault) for fault in as_list(report.get("faults"))]
    lists = [report.get("checks"), as_dict(report.get("load")).get("checks"), *(one.get("findings") for one in faults)]
    results = [as_dict(result) for results in lists for result in as_list(results)]
    if report.get("format_version") == 1:
        report["format_version"] = 2
        as_dict(as_dict(report.get("target")).get("profile")).pop("known_failures", None)
        for one in (*results, *faults):
            one["known_failure"] = bool(one.get("known_failure"))  # it was the user's private reason
        for result in results:
            _list_the_finding(result)
        reasons = (as_str(result.get("reason")) for result in results)
        if starved := next((reason for reason in reasons if reason.startswith("The budget of ")), None):
            report["gaps"] = [{"cause": "The budget ran out.", "cure": starved}]
        for fault in (fault for fault in faults if fault["known_failure"]):
            for result in map(as_dict, as_list(fault.get("findings"))):
                for one in (result, *result.get("breaches", [])):
                    one["known_failure"] = True
    for listed in map(as_list, lists):
        listed[:] = _under_successors(listed)
    return report


def _under_successors(results: list[Any]) -> list[Any]:
    """A retired rule's result joins its successor's, as the part on its route. No finding is dropped."""
    kept = [one for one in results if as_str(as_dict(one).get("id")) not in SUCCESSORS]
    for old in (one for one in results if as_str(as_dict(one).get("id")) in SUCCESSORS):
        name, route = SUCCESSORS[old["id"]], only_route(old["id"])
        for breach in dicts(old.get("breaches")):
            breach |= {"retired_rule": old["id"]} | stated(route=route)
        there = {key: old[key] for key in ("verdict", "held", "broken", "reason") if key in old}
        old |= {"id": name, "area": name.partition(".")[0], "routes": {route: there} if route else {}}
        if successor := next((one for one in dicts(kept) if one.get("id") == name), None):
            _join(successor, old)
        else:
            kept.append(old)
    return kept


def _join(result: Data, other: Data) -> None:
    broken = [one for one in (result, other) if one.get("breaches")]
    result["known_failure"] = all(one.get("known_failure") for one in broken or [result])
    breaches = [breach for one in broken for breach in dicts(one["breaches"])]
    result["breaches"] = sorted(breaches, key=lambda breach: breach.get("verdict") != Verdict.FAIL)
    result["routes"] = routes = as_dict(result.get("routes"))
    for route, there in other["routes"].items():
        routes[route] = _added(as_dict(routes[route]), there) if route in routes else there
    result |= _added(result, other)


def _added(first: Data, second: Data) -> Data:
    verdicts = [one.get("verdict") for one in (first, second)]
    if not all(verdict in list(Verdict) for verdict in verdicts):
        return {"verdict": None}
    worse = first if worst(Verdict(str(verdict)) for verdict in verdicts) == verdicts[0] else second
    counts = {key: sum(as_int(one.get(key)) or 0 for one in (first, second)) for key in ("held", "broken")}
    return counts | {"verdict": worse["verdict"], "reason": worse.get("reason")}


def _list_the_finding(result: Data) -> None:
    """Format 1 kept one finding for a rule, and neither its route nor its kind."""
    result["breaches"] = []
    if finding := as_dict(result.pop("finding", None)):
        first = as_dict(next(iter(as_list(finding.get("exchanges"))), None))
        path = as_str(as_dict(first.get("request")).get("path"))
        finding |= {"route": path.strip("/").partition("/")[0].partition("?")[0] or ANY_ROUTE, "kind": ""}
        finding |= {"verdict": result.get("verdict"), "count": result.get("broken", 1)}
        result["breaches"] = [finding | {"known_failure": result["known_failure"]}]
