"""What changed between two runs on one endpoint."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from inferproof.report.causes import quoted_error
from inferproof.report.client_tables import client_cause, client_cell, shown_clients
from inferproof.report.compare.identity import likeness
from inferproof.report.compare.measures import load_measures, stage_measures
from inferproof.report.findings import BrokenRule, broken_rules, by_cause, sightings
from inferproof.report.wording import clipped
from inferproof.results.checks import MASKED, worst
from inferproof.results.completeness import gaps
from inferproof.results.faults import FaultResult
from inferproof.results.gate import FAILING
from inferproof.results.report import Report
from inferproof.vocabulary import Verdict

Kind = Literal["regressed", "changed", "improved"]
_TONES = {"regressed": "fail", "changed": "warn", "improved": "pass"}
KINDS = list(_TONES)
_GRAVITY = {Verdict.PASS: 0, Verdict.WARN: 1, Verdict.UNSUPPORTED: 1, Verdict.FAIL: 2}


class Change(NamedTuple):
    kind: Kind
    subject: str
    before: str
    after: str
    detail: str = ""
    cause: str = ""  # the same for changes that have one cause
    title: str = ""  # what a breach means

    @property
    def tone(self) -> str:
        return _TONES[self.kind]


class Judged(NamedTuple):
    verdict: Verdict
    detail: str
    known: bool
    cause: str = ""
    title: str = ""


def rule_verdicts(report: Report) -> dict[str, Judged]:
    """A rule that broke under load has failed, whatever the checks saw."""
    results = [*report.load_checks, *(report.checks or [])]
    causes = _causes(report)
    judged = {
        one.id: Judged(one.verdict, one.reason or "", one.known_failure, _cause_in(one.reason, causes))
        for one in results
    }
    if report.gaps:  # a check that was cut short may not have come to what is supported
        cut = {name: one for name, one in judged.items() if one.verdict is Verdict.UNSUPPORTED}
        judged |= {name: one._replace(verdict=Verdict.INCONCLUSIVE) for name, one in cut.items()}
    for broken in broken_rules(report.model_copy(update={"faults": None})):
        verdict = worst(one.result.verdict for one in (broken, *broken.others))
        accepted = all(one.known for one in (broken, *broken.others) if one.finding.verdict is verdict)
        judged[broken.result.id] = Judged(verdict, _detail(broken), accepted, causes[broken.result.id], broken.title)
    return judged


def _causes(report: Report) -> dict[str, str]:
    """For each broken rule, the one that stands for its cause."""
    findings = by_cause(broken_rules(report))
    return {one.result.id: lead.result.id for lead in findings for one in (lead, *lead.same_cause)}


def _cause_in(reason: str | None, causes: dict[str, str]) -> str:
    """Of a lack of evidence: the rule that is to blame, or the server's error, or the reason itself."""
    reason = reason or ""
    if reason.startswith(MASKED):
        blamed = reason.removeprefix(MASKED).split(". ")[0].strip()
        return causes.get(blamed, blamed)
    return "" if reason.startswith("No reply ") else quoted_error(reason) or reason  # that is said of any rule


def _detail(broken: BrokenRule) -> str:
    expected, got = clipped(broken.finding.expected, 120), clipped(broken.finding.got, 120)
    return f"On {', '.join(broken.routes)}, expected {expected}; got {got} {broken.place}".strip()


def fault_verdicts(report: Report) -> dict[str, Judged]:
    causes = _causes(report)
    return {
        _fault_name(fault, report): Judged(
            fault.verdict,
            fault.reason or ", ".join(result.id for result in fault.findings),
            fault.known_failure,
            next((causes.get(one.id, one.id) for one in fault.findings), fault.reason or ""),
        )
        for fault in report.faults or []
    }


def _fault_name(fault: FaultResult, report: Report) -> str:
    """A generated schedule is the same scenario only under the same seed."""
    return fault.id + (f" of seed {report.seed}" if fault.id.startswith("schedule-") else "")


def changes(before: Report, after: Report, threshold: float, fail_on: str) -> list[Change]:
    return [
        *_verdict_changes("", rule_verdicts(before), rule_verdicts(after), fail_on),
        *_verdict_changes("fault ", fault_verdicts(before), fault_verdicts(after), fail_on),
        *_new_breaches(before, after, fail_on),
        *_model_changes(before, after),
        *_route_changes(before, after),
        *_client_changes(before, after),
        *_figure_changes(before, after, threshold),
    ]


def _model_changes(before: Report, after: Report) -> Iterator[Change]:
    """Other answers are owed to a user who asked for another model, or with other settings."""
    found = likeness(before.fingerprint, after.fingerprint)
    if found.verdict == "differs":
        old, new = ((one.target.model, one.target.profile.get("extra_body")) for one in (before, after))
        yield Change("regressed" if old == new else "changed", "model fingerprint", old[0], "differs", found.detail)


def _verdict_changes(prefix: str, old: dict[str, Judged], new: dict[str, Judged], fail_on: str) -> Iterator[Change]:
    for name, now in new.items():
        if name not in old:
            if now.verdict in (Verdict.FAIL, Verdict.WARN):
                yield Change("changed", prefix + name, "not run", now.verdict, now.detail, now.cause, now.title)
        elif old[name].verdict is not now.verdict:
            kind = _kind(old[name].verdict, now.verdict, fail_on)
            kind = "changed" if now.known and kind == "regressed" else kind
            cause = old[name].cause if now.verdict is Verdict.PASS else now.cause
            yield Change(kind, prefix + name, old[name].verdict, now.verdict, now.detail, cause, now.title)


def _new_breaches(before: Report, after: Report, fail_on: str) -> Iterator[Change]:
    """Of the rules and faults whose verdict stayed as it was, so that an old breach hides no new one."""
    old = {_subject(one, before): one.finding.verdict for one in sightings(before)}
    unnamed = {one.result.id for one in sightings(before) if not one.finding.kind}  # in a report of format 1
    causes = _causes(after)
    then, now = (rule_verdicts(report) | fault_verdicts(report) for report in (before, after))
    for subject, broken in {_subject(one, after): one for one in sightings(after)}.items():
        owner, verdict = subject[0], broken.finding.verdict
        if owner not in then or then[owner].verdict is not now[owner].verdict or old.get(subject) is verdict:
            continue
        sure = broken.finding.kind and broken.result.id not in unnamed
        name = " ".join(dict.fromkeys([f"fault {owner}" if broken.fault else owner, broken.result.id]))
        kind: Kind = "regressed" if sure and verdict in FAILING[fail_on] and not broken.known else "changed"
        was, cause = "not seen" if sure else "unknown", causes[broken.result.id]
        yield Change(kind, f"{name} [{broken.name}]", was, verdict, _detail(broken), cause, broken.title)


def _subject(broken: BrokenRule, report: Report) -> tuple[str, str, str]:
    return _fault_name(broken.fault, report) if broken.fault else broken.result.id, broken.result.id, broken.finding.id


def _route_changes(before: Report, after: Report) -> Iterator[Change]:
    """A feature or a whole route that is gone, while its rules still pass on the other routes."""
    old = {result.id: result for result in before.checks or []}
    for result in after.checks if after.checks and not after.gaps else []:
        routes = old[result.id].routes if result.id in old and old[result.id].verdict is result.verdict else {}
        for name, now in result.routes.items():
            if name in routes and (routes[name].verdict, now.verdict) == (Verdict.PASS, Verdict.UNSUPPORTED):
                cause = _cause_in(now.reason, {})
                yield Change("regressed", f"{result.id} [{name}]", Verdict.PASS, now.verdict, now.reason or "", cause)
    for name, reason in after.routes.items():
        if before.routes.get(name) == "tested" != reason:
            lost = "HTTP " in reason and not gaps(after)  # the target refused it; the user did not leave it out
            kind: Kind = "regressed" if lost else "changed"
            yield Change(kind, f"route {name}", "tested", "not tested", reason, _cause_in(reason, {}))


def _client_changes(before: Report, after: Report) -> Iterator[Change]:
    old = {one.subject: one for one in shown_clients(before)}
    causes = _causes(before) | _causes(after)
    known = {result.id for result in after.checks or [] if result.known_failure}
    for now in shown_clients(after):
        if (then := old.get(now.subject, now).verdict) != now.verdict:
            worse = (then, now.verdict) == ("works", "breaks") and not known.issuperset(now.rules)
            better = (then, now.verdict) == ("breaks", "works")
            kind: Kind = "regressed" if worse else "improved" if better else "changed"
            hurt = old[now.subject] if now.verdict == "works" else now
            cause = next((causes[rule] for rule in hurt.rules if rule in causes), _cause_in(hurt.reason, causes))
            detail = clipped(client_cause(now), 240)
            yield Change(kind, f"{now.id} on {now.route}", then, client_cell(now).text, detail, cause)


def _kind(before: Verdict, after: Verdict, fail_on: str) -> Kind:
    """Without evidence on both sides, nothing is shown to have got worse or better."""
    if before is Verdict.PASS and after is Verdict.INCONCLUSIVE and fail_on == "inconclusive":
        return "regressed"
    if before not in _GRAVITY or after not in _GRAVITY or _GRAVITY[before] == _GRAVITY[after]:
        return "changed"
    if _GRAVITY[after] < _GRAVITY[before]:
        return "changed" if after is Verdict.UNSUPPORTED else "improved"
    return "changed" if after is Verdict.WARN and fail_on == "fail" else "regressed"


def _figure_changes(before: Report, after: Report, threshold: float) -> Iterator[Change]:
    for section, measures in (("load", load_measures), ("stages", stage_measures)):
        old = {one.name: one for one in measures(before)}
        for now in measures(after):
            if (then := old.get(now.name)) is None:
                continue
            detail = f"{now.value / then.value - 1:+.0%}" if then.value > 0 else ""
            cause = f"{section}: {re.sub(r' p[0-9]+$', '', now.name)}"  # the percentiles of one time move together
            if now.worse_than(then, threshold):
                yield Change("regressed", f"{section}: {now.name}", str(then), str(now), detail, cause)
            elif then.worse_than(now, threshold):
                yield Change("improved", f"{section}: {now.name}", str(then), str(now), detail, cause)
