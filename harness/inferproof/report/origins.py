"""Whose each finding is: the gateway's, or that of the engine behind it."""

from inferproof.report.findings import anchor
from inferproof.report.table import Cell, Table
from inferproof.report.wording import clipped
from inferproof.results.report import Report
from inferproof.results.upstream import Origin

_WORDS = {Origin.CAUSED: "caused it", Origin.PASSED_ON: "passed it on", Origin.UNKNOWN: "cannot tell"}


def origin_table(report: Report) -> Table:
    """A rule has one row for each origin that its breaches have."""
    found: dict[tuple[str, str, str], list[tuple[str, str]]] = {}
    for origin, words in _WORDS.items():
        for result in report.checks or []:
            for one in (breach for breach in result.breaches if breach.origin is origin):
                found.setdefault((result.id, words, anchor("finding", result.id)), []).append((one.verdict, one.route))
    for cured in report.upstream.cured if report.upstream else []:
        found.setdefault((cured.id, "cured it", ""), []).append((cured.verdict, cured.route))
    rows = [
        [Cell(name, anchor=link), Cell(words), Cell(verdicts[0], verdicts[0]), Cell(", ".join(sorted(set(routes))))]
        for (name, words, link), seen in found.items()
        for verdicts, routes in [zip(*seen, strict=True)]
    ]
    engine = report.upstream and f"The engine is {clipped(report.upstream.model, 80)} at {report.upstream.base_url}."
    return Table("Gateway or engine?", ["Rule", "The gateway", "Verdict", "Routes"], rows, engine or "")
