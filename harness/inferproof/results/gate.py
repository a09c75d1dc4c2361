"""From verdicts to the exit status."""

from collections.abc import Collection

from inferproof.results.checks import CheckResult
from inferproof.results.clients import ClientResult
from inferproof.results.completeness import shortfalls, stops
from inferproof.results.faults import FaultResult
from inferproof.results.load import LoadResult
from inferproof.results.report import Report
from inferproof.vocabulary import Area, Verdict

PASSED, FAILED, INCOMPLETE, INTERRUPTED = 0, 1, 3, 130
FAILING = {
    "fail": {Verdict.FAIL},
    "warn": {Verdict.FAIL, Verdict.WARN},
    "inconclusive": {Verdict.FAIL, Verdict.WARN, Verdict.INCONCLUSIVE},
}


def objection(result: CheckResult, fail_on: str = "fail", required: Collection[Area] = ()) -> str | None:
    """Why this result fails the run, if it does."""
    if result.known_failure and result.verdict is Verdict.PASS:
        return f"{result.id} is listed in known_failures but passes now. Remove it, or run inferproof baseline."
    if result.breaches:
        new = [one for one in result.breaches if not one.known_failure and one.verdict in FAILING[fail_on]]
        return f"{result.id}: {new[0].verdict}" if new else None
    if result.verdict in FAILING[fail_on]:
        return f"{result.id}: {result.verdict}"
    return None if result.area not in required or not _untested(result) else f"{result.id} is required but untested."


def client_objection(client: ClientResult) -> str | None:
    if not client.required or client.verdict != "breaks":
        return None
    return f"The profile requires {client.id}, which breaks on {client.route}: {', '.join(client.rules)}."


def _untested(result: CheckResult) -> bool:
    return result.verdict in (Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE) and not result.optional


def objections(report: Report) -> list[str]:
    """Everything that fails the run."""
    fail_on = report.fail_on
    found = [text for result in report.checks or [] if (text := objection(result, fail_on, report.required))]
    found += filter(None, map(client_objection, report.clients))
    if report.load:
        found += load_objections(report.load, fail_on)
    failing = [fault for fault in report.faults or [] if fault_fails(fault, fail_on)]
    return found + [f"Under the fault {fault.id}: {fault.verdict}" for fault in failing]


def fault_fails(fault: FaultResult, fail_on: str) -> bool:
    if fault.known_failure or fault.verdict not in FAILING[fail_on]:
        return False
    return not fault.findings or any(objection(result, fail_on) for result in fault.findings)


def load_objections(load: LoadResult, fail_on: str) -> list[str]:
    texts = [*load.misses, *filter(None, (objection(result, fail_on) for result in load.findings))]
    if load.generator.saturated and fail_on == "inconclusive":
        texts.append("the load generator was saturated, so the latencies are in doubt")
    return [f"Under load: {text}" for text in texts]


def exit_status(report: Report) -> int:
    if report.interrupted:
        return INTERRUPTED
    if stops(report):  # what a stopped run never reached is not held against the target
        on_evidence: dict[str, object] = {"required": [], "fail_on": "fail" if report.fail_on == "fail" else "warn"}
        return FAILED if objections(report.model_copy(update=on_evidence)) else INCOMPLETE
    if objections(report):
        return FAILED
    return INCOMPLETE if shortfalls(report) else PASSED
