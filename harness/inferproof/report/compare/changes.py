"""What changed between two runs on one endpoint."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from inferproof.report.client_tables import client_cause, client_cell, shown_clients
from inferproof.report.compare.identity import likeness
from inferproof.report.compare.measures import load_measures, stage_measures
from inferproof.report.findings import BrokenRule, broken_rules, sightings
from inferproof.report.wording import clipped
from inferproof.results.checks import worst
from inferproof.results.completeness import gaps
from inferproof.results.faults import FaultResult
from inferproof.results.gate import FAILING
from inferproof.results.report import Report
from inferproof.vocabulary import Verdict

Kind = Literal["regressed", "changed", "improved"]
_TONES = {"regressed": "fail", "changed": "warn", "improved": "pass"}
_GRAVITY = {Verdict.PASS: 0, Verdict.WARN: 1, Verdict.UNSUPPORTED: 1, Verdict.FAIL: 2}


class Change(NamedTuple):
    kind: Kind
    subject: str
    before: str
    after: str
    detail: str = ""

    @property
    def tone(self) -> str:
        return _TONES[self.kind]


class Judged(NamedTuple):
    verdict: Verdict
    detail: str
    known: bool


def rule_verdicts(report: Report) -> dict[str, Judged]:
    """A rule that broke under load has failed, whatever the checks saw."""
    results = [*(report.load.checks if report.load else []), *(report.checks or [])]
    judged = {one.id: Judged(one.verdict, one.reason or "", one.known_failure) for one in results}
    if report.gaps:  # a check that was cut short may not have come to what is supported
        cut = {name: one for name, one in judged.items() if one.verdict is Verdict.UNSUPPORTED}
        judged |= {name: one._replace(verdict=Verdict.INCONCLUSIVE) for name, one in cut.items()}
    for broken in broken_rules(report.model_copy(update={"faults": None})):
        verdict = worst(one.result.verdict for one in (broken, *broken.others))
        accepted = all(one.known for one in (broken, *broken.others) if one.finding.verdict is verdict)
        judged[broken.result.id] = Judged(verdict, _detail(broken), accepted)
    return judged


def _detail(broken: BrokenRule) -> str:
    expected, got = clipped(broken.finding.expected, 120), clipped(broken.finding.got, 120)
    return f"On {broken.finding.route}, expected {expected}; got {got} {broken.place}".strip()


def fault_verdicts(report: Report) -> dict[str, Judged]:
    return {
        _fault_name(fault, report): Judged(
            fault.verdict,
            fault.reason or ", ".join(result.id for result in fault.findings),
            fault.known_failure,
        )
        for fault in report.faults or []
    }


def _fault_name(fault: FaultResult, report: Report) -> str:
    """A generated schedule is the same scenario only under the same seed."""
    return fault.id + (f" of seed {report.seed}" if fault.id.startswith("schedule-") else "")


def changes(before: Report, after: Report, threshold: float, fail_on: str) -> list[Change]:
    """Regressions first."""
    found = [
        *_verdict_changes("", rule_verdicts(before), rule_verdicts(after), fail_on),
        *_verdict_changes("fault ", fault_verdicts(before), fault_verdicts(after), fail_on),
        *_new_breaches(before, after, fail_on),
        *_model_changes(before, after),
        *_route_changes(before, after),
        *_client_changes(before, after),
        *_figure_changes(before, after, threshold),
    ]
    return sorted(found, key=lambda change: list(_TONES).index(change.kind))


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
                yield Change("changed", prefix + name, "not run", now.verdict, now.detail)
        elif old[name].verdict is not now.verdict:
            kind = _kind(old[name].verdict, now.verdict, fail_on)
            excused = now.known and kind == "regressed"
            yield Change("changed" if excused else kind, prefix + name, old[name].verdict, now.verdict, now.detail)


def _new_breaches(before: Report, after: Report, fail_on: str) -> Iterator[Change]:
    """Of the rules and faults whose verdict stayed as it was, so that an old breach hides no new one."""
    old = {_subject(one, before): one.finding.verdict for one in sightings(before)}
    unnamed = {one.result.id for one in sightings(before) if not one.finding.kind}  # in a report of format 1
    then, now = (rule_verdicts(report) | fault_verdicts(report) for report in (before, after))
    for subject, broken in {_subject(one, after): one for one in sightings(after)}.items():
        owner, verdict = subject[0], broken.finding.verdict
        if owner not in then or then[owner].verdict is not now[owner].verdict or old.get(subject) is verdict:
            continue
        sure = broken.finding.kind and broken.result.id not in unnamed
        name = " ".join(dict.fromkeys([f"fault {owner}" if broken.fault else owner, broken.result.id]))
        kind: Kind = "regressed" if sure and verdict in FAILING[fail_on] and not broken.known else "changed"
        yield Change(kind, f"{name} [{broken.name}]", "not seen" if sure else "unknown", verdict, _detail(broken))


def _subject(broken: BrokenRule, report: Report) -> tuple[str, str, str]:
    return _fault_name(broken.fault, report) if broken.fault else broken.result.id, broken.result.id, broken.finding.id


def _route_changes(before: Report, after: Report) -> Iterator[Change]:
    """A feature or a whole route that is gone, while its rules still pass on the other routes."""
    old = {result.id: result for result in before.checks or []}
    for result in after.checks if after.checks and not after.gaps else []:
        routes = old[result.id].routes if result.id in old and old[result.id].verdict is result.verdict else {}
        for name, now in result.routes.items():
            if name in routes and (routes[name].verdict, now.verdict) == (Verdict.PASS, Verdict.UNSUPPORTED):
                yield Change("regressed", f"{result.id} [{name}]", Verdict.PASS, now.verdict, now.reason or "")
    for name, reason in after.routes.items():
        if before.routes.get(name) == "tested" != reason:
            lost = "HTTP " in reason and not gaps(after)  # the target refused it; the user did not leave it out
            yield Change("regressed" if lost else "changed", f"route {name}", "tested", "not tested", reason)


def _client_changes(before: Report, after: Report) -> Iterator[Change]:
    old = {one.subject: one.verdict for one in shown_clients(before)}
    known = {result.id for result in after.checks or [] if result.known_failure}
    for now in shown_clients(after):
        if (then := old.get(now.subject, now.verdict)) != now.verdict:
            worse = (then, now.verdict) == ("works", "breaks") and not known.issuperset(now.rules)
            kind: Kind = (
                "regressed" if worse else "improved" if (then, now.verdict) == ("breaks", "works") else "changed"
            )
            yield Change(kind, f"{now.id} on {now.route}", then, client_cell(now).text, clipped(client_cause(now), 240))


def _kind(before: Verdict, after: Verdict, fail_on: str) -> Kind:
    """Without evidence on both sides, nothing is shown to have got worse or better."""
    if before is Verdict.PASS and after is Verdict.INCONCLUSIVE and fail_on == "inconclusive":
        return "regressed"
    if before not in _GRAVITY or after not in _GRAVITY or _GRAVITY[before] == _GRAVITY[after]:
        return "changed"
    if _GRAVITY[after] < _GRAVITY[before]:
        return "improved"
    return "changed" if after is Verdict.WARN and fail_on == "fail" else "regressed"


def _figure_changes(before: Report, after: Report, threshold: float) -> Iterator[Change]:
    for section, measures in (("load", load_measures), ("stages", stage_measures)):
        old = {one.name: one for one in measures(before)}
        for now in measures(after):
            if (then := old.get(now.name)) is None:
                continue
            detail = f"{now.value / then.value - 1:+.0%}" if then.value > 0 else ""
            if now.worse_than(then, threshold):
                yield Change("regressed", f"{section}: {now.name}", str(then), str(now), detail)
            elif then.worse_than(now, threshold):
                yield Change("improved", f"{section}: {now.name}", str(then), str(now), detail)
