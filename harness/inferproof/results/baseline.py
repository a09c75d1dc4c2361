"""Which breaches a profile's `known_failures` accept. A result says only that one is accepted: reasons are private."""

from collections.abc import Collection, Sequence

from inferproof.results.checks import CheckResult
from inferproof.results.faults import FaultResult
from inferproof.target.profile import KnownFailure
from inferproof.vocabulary import Verdict


def mark_known(result: CheckResult, entries: Sequence[KnownFailure]) -> CheckResult:
    listed = [entry for entry in entries if entry.id == result.id]
    accepted = _accepted(listed, {one.id: (one.kind, one.verdict) for one in result.breaches})
    for breach in result.breaches:
        breach.known_failure = breach.id in accepted
    result.known_failure = bool(listed) and all(breach.known_failure for breach in result.breaches)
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
    fault.known_failure = bool(fault.findings) and all(result.known_failure for result in fault.findings)
    return fault


def _accepted(listed: Sequence[KnownFailure], found: dict[str, tuple[str, Verdict]]) -> Collection[str]:
    """An entry that names no breach stands for one kind. Of several kinds, nothing says which the user had seen."""
    failing = {kind for kind, verdict in found.values() if verdict is Verdict.FAIL}
    kinds = failing or {kind for kind, _ in found.values()}
    named = {name for entry in listed for name in entry.breaches or []}
    if len(kinds) == 1 and any(entry.breaches is None for entry in listed):
        named |= {name for name, (kind, _) in found.items() if kind in kinds}
    return named
