"""How an endpoint stands in each area."""

import re
from collections import Counter
from dataclasses import dataclass

from inferproof.report.findings import BrokenRule
from inferproof.report.wording import counted
from inferproof.results.checks import CheckResult
from inferproof.results.completeness import core_rules
from inferproof.results.report import Report
from inferproof.vocabulary import FIVE_PROMISES, Area, Verdict

UNTESTED = (Verdict.ERROR, Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED)
_TITLES = {
    Area.RATE_LIMIT: "Rate limits",
    Area.STOP: "Stop sequences",
    Area.USAGE: "Token usage",
    Area.AUTH: "Keys",
    Area.CLIENTS: "Client requests",  # whether a client works depends on other areas too
}


def area_title(area: Area) -> str:
    return _TITLES.get(area, area.replace("-", " ").capitalize())


@dataclass(frozen=True)
class Standing:
    area: Area
    results: list[CheckResult]
    broken: list[BrokenRule]  # also what broke only under load or under a fault
    related: list[BrokenRule]  # findings of other areas whose requests use this area's feature
    narrowed: bool
    model: str

    @property
    def title(self) -> str:
        return area_title(self.area)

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
            if core[Verdict.UNSUPPORTED] <= core[Verdict.INCONCLUSIVE]:
                return "not tested"
            return "not with this model" if self._refused_for_model else "unsupported"
        if self._owes_evidence or self.narrowed or not self.results:
            return "partly tested"
        return "mostly kept" if counts[Verdict.WARN] else "kept"

    @property
    def _owes_evidence(self) -> bool:
        owed = [result for result in self.results if not result.optional or self.area is Area.CLIENTS]
        return any(result.verdict in UNTESTED for result in owed)

    @property
    def reasons(self) -> Counter[str]:
        """Why its untested rules are."""
        return Counter(result.reason or "" for result in self.results if result.verdict in UNTESTED)

    @property
    def reason(self) -> str:
        """Why most of its untested rules are."""
        reasons = self.reasons
        return max(reasons, key=reasons.__getitem__, default="")

    @property
    def _refused_for_model(self) -> bool:
        subject = f"({re.escape(self.model)}|model)" if self.model else "model"
        return bool(re.search(rf"{subject}\W* (does not support|doesn't support|is not a multimodal)", self.reason))

    @property
    def tested(self) -> bool:
        return self.word not in ("not tested", "unsupported", "not with this model")

    @property
    def shares(self) -> dict[str, int]:
        """Its rules by tone, for a bar."""
        counts = self.counts
        judged = {verdict.value: counts[verdict] for verdict in (Verdict.FAIL, Verdict.WARN, Verdict.PASS)}
        return judged | {"inconclusive": sum(counts[verdict] for verdict in UNTESTED)}

    @property
    def tone(self) -> str:
        return {"broken": "fail", "kept": "pass", "mostly kept": "warn"}.get(self.word, "inconclusive")

    @property
    def detail(self) -> str:
        """An area is kept in spite of untested rules if all of them are optional, so that is said."""
        shares = self.shares
        optional = " optional" * (self.tested and not self._owes_evidence)
        parts = [
            shares["fail"] and f"{shares['fail']} failed",
            shares["warn"] and counted(shares["warn"], "warning"),
            shares["pass"] and f"{shares['pass']} passed",
            bool(self.narrowed and self.results) and "some left out",
            shares["inconclusive"] and f"{shares['inconclusive']}{optional} untested",
        ]
        return ", ".join(part for part in parts if part) or "left out of this run"


def standings(report: Report, broken: list[BrokenRule]) -> list[Standing]:
    return [
        Standing(
            area,
            [result for result in report.checks or [] if result.area is area],
            [one for one in broken if one.result.area is area],
            [one for one in broken if area in one.areas[1:]],
            area in report.narrowed,
            report.target.model,
        )
        for area in Area
    ]
