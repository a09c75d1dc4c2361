"""A stored report of an earlier release, in today's form."""

from typing import Any

from inferproof.api.values import as_dict, as_list, as_str
from inferproof.results.breaches import ANY_ROUTE
from inferproof.target.retired import SUCCESSORS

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
    for result in results:
        if successor := SUCCESSORS.get(as_str(result.get("id"))):
            result["id"], result["area"] = successor, successor.partition(".")[0]
    return report


def _list_the_finding(result: Data) -> None:
    """Format 1 kept one finding for a rule, and neither its route nor its kind."""
    result["breaches"] = []
    if finding := as_dict(result.pop("finding", None)):
        first = as_dict(next(iter(as_list(finding.get("exchanges"))), None))
        path = as_str(as_dict(first.get("request")).get("path"))
        finding |= {"route": path.strip("/").partition("/")[0].partition("?")[0] or ANY_ROUTE, "kind": ""}
        finding |= {"verdict": result.get("verdict"), "count": result.get("broken", 1)}
        result["breaches"] = [finding | {"known_failure": result["known_failure"]}]
