"""All that a run has no verdict on: parts, routes, rules and faults, each with its reason and its remedy."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from inferproof.report.areas import UNTESTED
from inferproof.results.breaches import ANY_ROUTE
from inferproof.results.clients import LEFT_OUT
from inferproof.results.completeness import shortfalls
from inferproof.results.report import Report
from inferproof.vocabulary import Verdict

_ADVICE = re.compile(
    r"(?<=[.)] )(?=(?:Add|Allow|Choose|Declare|Fix|Give|If|Lower|Mend|Name|Pass|Raise|Run|Set|Start|Test|To|Try|Use) )"
)
_PARTS = {
    "check": "Conformance",
    "load": "Behaviour under load",
    "chaos": "Behaviour under faults",
    "stages": "The stages of a call",
}
_REMEDIES = {
    Verdict.ERROR: "Run it again. If that ends the same way, report it as a bug in inferproof, with report.json.",
    Verdict.UNSUPPORTED: "If you need this, enable it on the server or choose a model that has it, and run again.",
    Verdict.INCONCLUSIVE: "Run again with `--thorough` or another `--seed`, or with a more capable model.",
}
_FAULT_REMEDY = "Run the scenario again alone, with `--scenario`, on a machine that is not busy."
_AUDIT_REMEDY = "Record calls that use this feature, or run `inferproof check TARGET`."
_LONGEST_REASON = 4000
_LONGEST_BRIEF = 120
_ASIDE = re.compile(r" \((?![^().]{0,50}\))(HTTP \d+)?.*\)", re.S)  # in brackets, and more than a few words
_SETUP_REMEDY = "Run it in a setup that can bring this fault about: `inferproof chaos --help` lists them."


class Untested(NamedTuple):
    label: str  # a verdict, "incomplete" or "not run"
    subjects: list[str]
    reason: str
    remedy: str

    @property
    def tone(self) -> str:
        return {"incomplete": "error", "not run": "unsupported"}.get(self.label, self.label)


def untested_rules(report: Report, broken: Collection[str]) -> list[Untested]:
    """Rules and faults, grouped by reason: errors first, then the largest groups."""
    groups: defaultdict[tuple[Verdict, str | None, bool], list[str]] = defaultdict(list)
    faults = {fault.id for fault in report.faults or []}
    for one in report.owed:
        if one.verdict is Verdict.ERROR or (one.verdict in UNTESTED and one.id not in broken):
            groups[one.verdict, one.reason, one.id in faults].append(one.id)
    listed = [_explained(report, verdict, ids, reason, fault=fault) for (verdict, reason, fault), ids in groups.items()]
    return sorted(listed, key=lambda group: (group.label != Verdict.ERROR, -len(group.subjects)))


def untested_on_routes(report: Report) -> list[Untested]:
    """Rules that have a verdict, but none on some route that was tested."""
    groups: defaultdict[tuple[Verdict, str | None], list[str]] = defaultdict(list)
    for result in (result for result in report.checks or [] if result.verdict not in UNTESTED):
        for route, there in result.routes.items():
            if there.verdict in UNTESTED and route != ANY_ROUTE and report.routes.get(route, "tested") == "tested":
                groups[there.verdict, there.reason].append(f"{result.id} on {route}")
    listed = [_explained(report, verdict, ids, reason) for (verdict, reason), ids in groups.items()]
    return sorted(listed, key=lambda group: -len(group.subjects))


def untested_wholes(report: Report, parts: Collection[str]) -> Iterator[Untested]:
    """Gaps, then routes, areas and the `parts` that did not run."""
    for gap in shortfalls(report):
        yield Untested("incomplete", [], gap.cause, gap.cure or _REMEDIES[Verdict.INCONCLUSIVE])
    for name, reason in report.routes.items():
        if reason == LEFT_OUT:
            remedy = f"Run with `--route {name}`, or with no `--route`."
            yield Untested("not run", [f"The route {name}"], reason, remedy)
        elif reason != "tested":
            reason, advice = split_remedy(reason)
            remedy = advice or f"If clients need it, enable or mend it on the server, and run with `--route {name}`."
            yield Untested("not run", [f"The route {name}"], reason, remedy)
    if report.narrowed:
        reason = "Rules of these areas were left out on request."
        yield Untested("not run", list(report.narrowed), reason, "Run without `--only`, `--skip` and `--route`.")
    stopped = {problem.part for problem in report.problems}
    for part in parts:
        command = f"`inferproof {part} TARGET`"
        if part in stopped:
            reason, remedy = f"{part} could not finish.", f"Mend what stopped it, and run {command}."
        elif report.interrupted:
            reason, remedy = "The run was interrupted, or did not include it.", f"Run {command}."
        elif report.audit:
            reason, remedy = "An audit only reads recordings.", f"Run {command}."
        else:
            reason, remedy = f"This run did not include {part}.", f"Run {command}."
        yield Untested("not run", [_PARTS[part]], reason, remedy)


def _explained(
    report: Report, verdict: Verdict, subjects: list[str], reason: str | None, *, fault: bool = False
) -> Untested:
    reason, advice = split_remedy(reason or "No reason is recorded.")
    by_verdict = {Verdict.INCONCLUSIVE: _FAULT_REMEDY, Verdict.UNSUPPORTED: _SETUP_REMEDY} if fault else {}
    by_verdict |= {Verdict.INCONCLUSIVE: _AUDIT_REMEDY} if report.audit else {}
    return Untested(verdict, subjects, reason, advice or (_REMEDIES | by_verdict)[verdict])


def split_remedy(reason: str) -> tuple[str, str]:
    """Most reasons end with their own remedy. Advice in brackets is the server's, which they quote."""
    starts = (found.start() for found in _ADVICE.finditer(reason[:_LONGEST_REASON]))
    at = next((n for n in starts if reason.count("(", 0, n) <= reason.count(")", 0, n)), len(reason))
    return reason[:at].strip(), reason[at:]


def brief_reason(reason: str) -> str:
    """One short sentence for a table's cell. Of a long quotation from the server, only the status stays."""
    plain = _ASIDE.sub(lambda aside: f" ({aside[1]})" if aside[1] else "", reason[:_LONGEST_REASON])
    sentence = re.split(r"(?<=\.) (?=[A-Z`])", plain)[0]
    return textwrap.shorten(sentence, _LONGEST_BRIEF, placeholder=" ...", break_on_hyphens=False)
