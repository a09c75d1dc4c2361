"""Each broken rule once, with every place where it broke."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from inferproof.report.wording import clipped, counted, some
from inferproof.results.checks import CheckResult, Finding
from inferproof.results.faults import FaultResult
from inferproof.results.report import Report
from inferproof.vocabulary import Area, Verdict


def anchor(kind: str, name: str) -> str:
    return f"{kind}-{re.sub(r'[^A-Za-z0-9.-]+', '-', name)}"


@dataclass(frozen=True)
class BrokenRule:
    result: CheckResult
    finding: Finding
    place: str  # empty for the checks
    fault: FaultResult | None = None
    other_places: list[str] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        return anchor("finding", self.result.id)

    @property
    def known(self) -> str | None:
        return self.result.known_failure or (self.fault.known_failure if self.fault else None)

    @property
    def label(self) -> str:
        return "known" if self.known else self.result.verdict.value

    @property
    def rank(self) -> tuple[bool, bool, int]:
        return self.known is not None, self.result.verdict is not Verdict.FAIL, list(Area).index(self.result.area)

    @property
    def frequency(self) -> str:
        result, again = self.result, self.finding.reproduced
        text = f"In {result.broken:,} of {counted(result.held + result.broken, 'case')} {self.place}".strip() + "."
        if again:
            text += f" Repeated, it broke {again.broken:,} of {counted(again.tries, 'time')}."
        return f"{text} Also {some(self.other_places, 5)}." if self.other_places else text

    @property
    def request_ids(self) -> str:
        return some([clipped(name, 100) for name in dict.fromkeys(self.finding.request_ids)], 6)

    def commands(self, longest: int) -> list[str]:
        """The curl lines, with a comment in the place of any that is too long to show."""
        absent = "# A command of {:,} characters is left out. It is in report.json."
        return [curl if len(curl) <= longest else absent.format(len(curl)) for curl in self.finding.curl]

    @property
    def retest(self) -> str:
        """The command that says whether it is fixed."""
        if not (self.fault or self.finding.exchanges):
            return shlex.join(["inferproof", "check", "TARGET", "--only", self.result.id])
        if not self.fault:
            return shlex.join(["inferproof", "replay", "report.json", self.result.id])
        setup = {"reference": [], "remote": ["TARGET"], "gateway": ["TARGET", "--upstream-listen", "HOST:PORT"]}
        scenario = f"{self.fault.id}.toml" if self.fault.scenario_toml else self.fault.id
        return shlex.join(["inferproof", "chaos", *setup[self.fault.setup], "--scenario", scenario])


def broken_rules(report: Report) -> list[BrokenRule]:
    """Failures, then warnings, then known failures. The gravest sighting of a rule stands for the others."""
    by_id: defaultdict[str, list[BrokenRule]] = defaultdict(list)
    for broken in sorted(_sightings(report), key=lambda broken: broken.rank):
        by_id[broken.result.id].append(broken)
    return [
        replace(first, other_places=[other.place or "in the checks" for other in others])
        for first, *others in by_id.values()
    ]


def _sightings(report: Report) -> Iterator[BrokenRule]:
    for place, results in (("", report.checks or []), ("under load", report.load.checks if report.load else [])):
        yield from (BrokenRule(result, result.finding, place) for result in results if result.finding)
    for fault in report.faults or []:
        place = f"under the fault {fault.id}"
        yield from (BrokenRule(result, result.finding, place, fault) for result in fault.findings if result.finding)
