"""How an endpoint stands in each area."""

from collections import Counter
from dataclasses import dataclass

from inferproof.report.findings import BrokenRule
from inferproof.report.wording import counted
from inferproof.results.checks import CheckResult
from inferproof.results.completeness import core_rules
from inferproof.results.report import Report
from inferproof.vocabulary import FIVE_PROMISES, Area, Verdict

UNTESTED = (Verdict.ERROR, Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED)
_TITLES = {Area.RATE_LIMIT: "Rate limits", Area.STOP: "Stop sequences", Area.USAGE: "Token usage", Area.AUTH: "Keys"}


@dataclass(frozen=True)
class Standing:
    area: Area
    results: list[CheckResult]
    broken: list[BrokenRule]  # also what broke only under load or under a fault
    narrowed: bool

    @property
    def title(self) -> str:
        return _TITLES.get(self.area, self.area.replace("-", " ").capitalize())

    @property
    def is_promise(self) -> bool:
        return self.area in FIVE_PROMISES

    @property
    def counts(self) -> Counter[Verdict]:
        verdicts = {result.id: result.verdict for result in self.results}
        return Counter((verdicts | {one.result.id: one.result.verdict for one in self.broken}).values())

    @property
    def word(self) -> str:
        """`kept` needs evidence on every rule that the area owes."""
        counts = self.counts
        if counts[Verdict.FAIL]:
            return "broken"
        core = Counter(result.verdict for result in core_rules(self.area, self.results))
        if not (core[Verdict.PASS] or core[Verdict.WARN] or (counts[Verdict.WARN] and not self.results)):
            return "unsupported" if core[Verdict.UNSUPPORTED] > core[Verdict.INCONCLUSIVE] else "not tested"
        gaps = any(result.verdict in UNTESTED and not result.optional for result in self.results)
        if gaps or self.narrowed or not self.results:
            return "partly tested"
        return "mostly kept" if counts[Verdict.WARN] else "kept"

    @property
    def tone(self) -> str:
        return {"broken": "fail", "kept": "pass", "mostly kept": "warn"}.get(self.word, "inconclusive")

    @property
    def detail(self) -> str:
        counts = self.counts
        untested = sum(counts[verdict] for verdict in UNTESTED)
        parts = [
            counts[Verdict.FAIL] and f"{counts[Verdict.FAIL]} failed",
            counts[Verdict.WARN] and counted(counts[Verdict.WARN], "warning"),
            counts[Verdict.PASS] and f"{counts[Verdict.PASS]} passed",
            untested and f"{untested} untested",
        ]
        return ", ".join(part for part in parts if part) or "left out of this run"


def standings(report: Report, broken: list[BrokenRule]) -> list[Standing]:
    return [
        Standing(
            area,
            [result for result in report.checks or [] if result.area is area],
            [one for one in broken if one.result.area is area],
            area in report.narrowed,
        )
        for area in Area
    ]
