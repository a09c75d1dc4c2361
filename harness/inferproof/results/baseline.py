"""Which breaches a profile's `known_failures` accept. A result says only that one is accepted: reasons are private."""

from collections.abc import Collection, Iterator, Sequence

from inferproof.results.checks import CheckResult
from inferproof.results.completeness import JUDGED, gaps
from inferproof.results.faults import DAMAGED, FaultResult
from inferproof.results.gate import FAILING
from inferproof.results.report import Report
from inferproof.target.profile import KnownFailure
from inferproof.vocabulary import Verdict
from inferproof_base.errors import ConfigError

_LOAD, _FAULTS = "under load, ", "under faults, "


def mark_known(result: CheckResult, entries: Sequence[KnownFailure]) -> CheckResult:
    listed = [entry for entry in entries if entry.id == result.id]
    accepted: set[str] = set()
    for route in dict.fromkeys([*(entry.route for entry in listed if entry.route), None]):
        open_to_it = [one for one in result.breaches if route in (None, one.route) and one.id not in accepted]
        found = {one.id: (one.kind, one.verdict) for one in open_to_it}
        accepted.update(_accepted([entry for entry in listed if entry.route == route], found))
    for breach in result.breaches:
        breach.known_failure = breach.id in accepted
    if result.breaches:
        result.known_failure = all(breach.known_failure for breach in result.breaches)
    else:  # that the checks pass a rule says nothing of a breach that takes a load or a fault
        names = (name for entry in listed for name in entry.breaches or [""])
        result.known_failure = not all(name.startswith((_LOAD, _FAULTS)) for name in names)
    return result


def mark_known_fault(fault: FaultResult, entries: Sequence[KnownFailure]) -> FaultResult:
    """A scenario's breaches are the rules that it breaks. A rule's own entry accepts it under every fault."""
    listed = [entry for entry in entries if entry.id == fault.id]
    accepted = _accepted(listed, {result.id: (result.id, result.verdict) for result in fault.findings})
    for result in fault.findings:
        mark_known(result, entries)
        result.known_failure |= result.id in accepted
        for breach in result.breaches:
            breach.known_failure |= result.known_failure
    anything = bool(fault.findings or (listed and fault.misled_calls))
    fault.known_failure = anything and all(result.known_failure for result in fault.findings)
    return fault


def _accepted(listed: Sequence[KnownFailure], found: dict[str, tuple[str, Verdict]]) -> Collection[str]:
    """An entry that names no breach stands for one kind. Of several kinds, nothing says which the user had seen."""
    failing = {kind for kind, verdict in found.values() if verdict is Verdict.FAIL}
    kinds = failing or {kind for kind, _ in found.values()}
    named = {name.removeprefix(_LOAD).removeprefix(_FAULTS) for entry in listed for name in entry.breaches or []}
    unnamed = [entry for entry in listed if entry.breaches is None]
    if len(kinds) <= (sum(bool(entry.route) for entry in unnamed) or bool(unnamed)):  # retired ids may share a rule
        named |= {name for name, (kind, _) in found.items() if kind in kinds}
    return named


def baseline_of(report: Report, listed: Sequence[KnownFailure], *, add: bool = False) -> dict[str, list[str]]:
    """The breaches to accept, for each rule or scenario whose entry this run bears on. No breach means no entry."""
    found: dict[str, set[str]] = {}
    for name, breach in _failing(report):
        found.setdefault(name, set()).add(breach)
    whole = not (add or report.interrupted or gaps(report))
    for name in dict.fromkeys(entry.id for entry in listed):
        old = [breach for entry in listed if entry.id == name for breach in entry.breaches or [""]]
        kept = {breach for breach in old if not (whole and _retested(report, name, breach))}
        if name in found or len(kept) < len(set(old)):
            found[name] = (found.get(name, set()) | kept) - {""}
    return {name: sorted(breaches) for name, breaches in found.items()}


def _failing(report: Report) -> Iterator[tuple[str, str]]:
    """The breaches that fail the run, or would without the profile's present list."""
    usual = FAILING[report.fail_on]
    places = [("", report.checks or [], usual), (_LOAD, report.load_checks, usual)]
    for fault in report.faults or []:
        failing = FAILING["warn"] if fault.misled_calls else usual
        if fault.scenario_toml:  # a generated schedule is another under each seed
            places.append((_FAULTS, fault.findings, failing))
        else:
            yield from ((fault.id, one.id) for one in fault.findings if one.known_failure or one.verdict in failing)
            if fault.misled_calls and not fault.findings:
                yield fault.id, DAMAGED
    for prefix, results, failing in places:
        for name, breach in ((result.id, breach) for result in results for breach in result.breaches):
            if not breach.kind:
                raise ConfigError("A report of format 1 does not name its breaches.", fix="Run the check again.")
            if breach.known_failure or breach.verdict in failing:
                yield name, prefix + breach.id


def _retested(report: Report, name: str, breach: str) -> bool:
    """Whether this run would have shown the breach, were it still there."""
    if fault := next((fault for fault in report.faults or [] if fault.id == name), None):
        return fault.verdict in JUDGED
    results = report.load_checks if breach.startswith(_LOAD) else report.checks or []
    result = next((result for result in results if result.id == name), None)
    if result is None or breach.startswith(_FAULTS):
        return False
    there = result.routes.get(breach.removeprefix(_LOAD).partition(":")[0]) if breach else result
    # A rule that passes fails the run while it is listed, whichever route the entry names.
    return result.verdict is Verdict.PASS or (there is not None and there.verdict in JUDGED)
