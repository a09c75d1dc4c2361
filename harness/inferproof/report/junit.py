"""junit.xml: a test for each rule, fault and objective. It has a failure or an error exactly when the run does."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from inferproof.report.areas import UNTESTED
from inferproof.report.client_tables import client_cause, client_cell, shown_clients
from inferproof.report.wording import clipped
from inferproof.results import gate
from inferproof.results.checks import CheckResult
from inferproof.results.clients import ClientResult
from inferproof.results.completeness import shortfalls
from inferproof.results.faults import FaultResult
from inferproof.results.load import LoadResult
from inferproof.results.report import Report
from inferproof.vocabulary import Area, Verdict
from inferproof_base.printable import printable

_KNOWN = "A known failure."
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class _Case(NamedTuple):
    group: str
    name: str
    outcome: str | None = None  # failure, error or skipped
    message: str = ""
    detail: str = ""
    seconds: float = 0.0


def junit(report: Report) -> str:
    suites = {
        "run": list(_run_cases(report)),
        "check": [_rule_case(result, result.area, report, report.required) for result in report.checks or []],
        "clients": list(map(_client_case, shown_clients(report))),
        "load": list(_load_cases(report.load, report)) if report.load else [],
        "chaos": [_fault_case(fault, report) for fault in report.faults or []],
        "stages": [_Case("stages", "waterfall", detail=report.latency.summary)] if report.latency else [],
    }
    everything = [case for cases in suites.values() for case in cases]
    root = ElementTree.Element("testsuites", _counts(everything), name="inferproof", time=f"{report.duration_s:.3f}")
    root.extend(_suite(name, cases, report) for name, cases in suites.items() if cases)
    ElementTree.indent(root, " ")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _counts(cases: list[_Case]) -> dict[str, str]:
    counts = {name: sum(case.outcome == outcome for case in cases) for name, outcome in _COUNTED.items()}
    return {name: str(count) for name, count in ({"tests": len(cases)} | counts).items()}


def _suite(name: str, cases: list[_Case], report: Report) -> ElementTree.Element:
    started, target = f"{report.started:%Y-%m-%dT%H:%M:%S}", report.target
    suite = ElementTree.Element("testsuite", _counts(cases), name=f"inferproof.{name}", timestamp=started)
    properties = ElementTree.SubElement(suite, "properties")
    facts = {"target": target.base_url, "model": target.model, "seed": report.seed, "simulated": target.simulated}
    for key, value in facts.items():
        ElementTree.SubElement(properties, "property", name=key, value=printable(str(value)))
    for case in cases:
        names = {"classname": f"inferproof.{case.group}", "name": printable(case.name), "time": f"{case.seconds:.3f}"}
        test = ElementTree.SubElement(suite, "testcase", names)
        if case.outcome:
            ElementTree.SubElement(test, case.outcome, message=printable(case.message)).text = printable(case.detail)
        elif case.detail:
            ElementTree.SubElement(test, "system-out").text = printable(case.detail)
    return suite


def _run_cases(report: Report) -> Iterator[_Case]:
    yield from (_Case("run", problem.part, "error", problem.message) for problem in report.problems)
    for number, gap in enumerate(shortfalls(report), 1):
        yield _Case("run", "complete" if number == 1 else f"complete-{number}", "error", f"Incomplete: {gap}")
    if report.interrupted:
        yield _Case("run", "interrupted", "error", "The run was interrupted.")


def _outcome(result: CheckResult | FaultResult, objected: bool) -> str | None:
    if result.verdict is Verdict.ERROR:
        return "error"
    if objected:
        return "failure"
    excused = result.known_failure and result.verdict is not Verdict.PASS
    return "skipped" if excused or result.verdict in UNTESTED else None


def _rule_case(result: CheckResult, group: str, report: Report, required: list[Area]) -> _Case:
    objection = gate.objection(result, report.fail_on, required)
    finding = next((one for one in result.breaches if not one.known_failure), result.finding)
    known = _KNOWN if result.known_failure and finding else None
    gist = f"Expected {finding.expected}; got {finding.got}" if finding else None
    message = " ".join(filter(None, [None if finding else objection, known, result.reason, gist]))
    return _Case(group, result.id, _outcome(result, bool(objection)), message, _account(result))


def _account(result: CheckResult) -> str:
    if not result.breaches:
        return ""
    lines = [f"{result.verdict} {result.id} ({result.level}): {result.statement}", result.why]
    for one in result.breaches:
        lines += [f"Breach: {one.id}{' (known)' * one.known_failure}", f"Expected: {one.expected}", f"Got: {one.got}"]
        lines += [clipped(curl, 20_000) for curl in one.curl]
    return "\n".join([*lines, f"Source: {result.source}"])


def _client_case(client: ClientResult) -> _Case:
    outcome = "failure" if gate.client_objection(client) else None if client.verdict == "works" else "skipped"
    return _Case("clients", client.subject, outcome, f"{client_cell(client).text}: {client_cause(client)}")


def _load_cases(load: LoadResult, report: Report) -> Iterator[_Case]:
    missed = " ".join(gate.load_objections(load.model_copy(update={"checks": []}), report.fail_on))
    detail = "\n".join([load.workload, *map(str, load.objectives)])
    outcome = "failure" if missed else "skipped" if load.gaps else None
    yield _Case("load", "objectives", outcome, missed, detail, load.duration_s)
    yield from (_rule_case(result, "load", report, []) for result in load.findings + load.unjudged)


def _fault_case(fault: FaultResult, report: Report) -> _Case:
    outcome = _outcome(fault, gate.fault_fails(fault, report.fail_on))
    message = _KNOWN if fault.known_failure else fault.reason or ", ".join(result.id for result in fault.findings)
    detail = "\n\n".join(map(_account, fault.findings))
    return _Case(f"chaos.{fault.link}", fault.id, outcome, message, detail, fault.duration_s)
