"""What changed between two runs on one endpoint."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from inferproof.report.compare.measures import load_measures, stage_measures
from inferproof.report.findings import broken_rules
from inferproof.report.wording import clipped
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
    for broken in broken_rules(report.model_copy(update={"faults": None})):
        expected, got = clipped(broken.finding.expected, 120), clipped(broken.finding.got, 120)
        detail = f"Expected {expected}; got {got} {broken.place}".strip()
        judged[broken.result.id] = Judged(broken.result.verdict, detail, broken.known)
    return judged


def fault_verdicts(report: Report) -> dict[str, Judged]:
    """A generated schedule is the same scenario only under the same seed."""
    return {
        fault.id + (f" of seed {report.seed}" if fault.id.startswith("schedule-") else ""): Judged(
            fault.verdict,
            fault.reason or ", ".join(result.id for result in fault.findings),
            fault.known_failure,
        )
        for fault in report.faults or []
    }


def changes(before: Report, after: Report, threshold: float, fail_on: str) -> list[Change]:
    """Regressions first."""
    found = [
        *_verdict_changes("", rule_verdicts(before), rule_verdicts(after), fail_on),
        *_verdict_changes("fault ", fault_verdicts(before), fault_verdicts(after), fail_on),
        *_figure_changes(before, after, threshold),
    ]
    return sorted(found, key=lambda change: list(_TONES).index(change.kind))


def _verdict_changes(prefix: str, old: dict[str, Judged], new: dict[str, Judged], fail_on: str) -> Iterator[Change]:
    for name, now in new.items():
        if name not in old:
            if now.verdict in (Verdict.FAIL, Verdict.WARN):
                yield Change("changed", prefix + name, "not run", now.verdict, now.detail)
        elif old[name].verdict is not now.verdict:
            kind = _kind(old[name].verdict, now.verdict, fail_on)
            excused = now.known and kind == "regressed"
            yield Change("changed" if excused else kind, prefix + name, old[name].verdict, now.verdict, now.detail)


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
