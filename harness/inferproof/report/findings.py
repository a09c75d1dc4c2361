"""Each broken rule once, with its distinct breaches and every place where it broke."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from inferproof.report.wording import clipped, counted, some
from inferproof.results.breaches import ANY_ROUTE
from inferproof.results.checks import CheckResult, Finding
from inferproof.results.faults import FaultResult
from inferproof.results.report import Report
from inferproof.results.upstream import Origin
from inferproof.vocabulary import Area, Verdict

_ORIGINS: dict[Origin | None, str] = {
    Origin.CAUSED: " The gateway caused it.",
    Origin.PASSED_ON: " The gateway passed it on from the engine.",
    Origin.UNKNOWN: " The engine gave no evidence on it.",
}


def anchor(kind: str, name: str) -> str:
    return f"{kind}-{re.sub(r'[^A-Za-z0-9.-]+', '-', name)}"


@dataclass(frozen=True)
class BrokenRule:
    result: CheckResult
    finding: Finding
    place: str  # empty for the checks
    fault: FaultResult | None = None
    other_places: list[str] = field(default_factory=list)
    others: list["BrokenRule"] = field(default_factory=list)  # the rule's other breaches

    @property
    def anchor(self) -> str:
        return anchor("finding", self.result.id)

    @property
    def known(self) -> bool:
        return self.finding.known_failure

    @property
    def name(self) -> str:
        """Of this breach among the rule's."""
        return self.finding.label if self.finding.kind else self.finding.route

    @property
    def label(self) -> str:
        return "known" if self.known else self.finding.verdict.value

    @property
    def rank(self) -> tuple[bool, bool, int]:
        return self.known, self.finding.verdict is not Verdict.FAIL, list(Area).index(self.result.area)

    @property
    def frequency(self) -> str:
        result, again = self.result, self.finding.reproduced
        there = result.routes.get(self.finding.route, result)
        route = "" if self.finding.route == ANY_ROUTE else f" on the route {self.finding.route}"
        cases = counted(there.held + there.broken, "case")
        text = f"In {self.finding.count:,} of {cases}{route} {self.place}".strip() + "."
        if at := self.finding.recorded:
            text += f" The smallest is call {at.call:,} of {at.file}, to {at.host}."
        text += _ORIGINS.get(self.finding.origin, "")
        if again:
            text += f" Repeated, it broke {again.broken:,} of {counted(again.tries, 'time')}."
        if sound := [name for name, one in result.routes.items() if one.verdict is Verdict.PASS and name != ANY_ROUTE]:
            text += f" The rule held on {some(sound, 5)}."
        return f"{text} Also {some(self.other_places, 5)}." if self.other_places else text

    @property
    def request_ids(self) -> str:
        return some([clipped(name, 100) for name in dict.fromkeys(self.finding.request_ids)], 6)

    def commands(self, longest: int) -> list[str]:
        """The curl lines, with a comment in the place of any that is too long to show."""
        absent = "# A command of {:,} characters is left out. inferproof replay sends its request."
        return [curl if len(curl) <= longest else absent.format(len(curl)) for curl in self.finding.curl]

    @property
    def retest(self) -> str:
        """The command that says whether it is fixed."""
        if self.finding.recorded or not (self.fault or self.finding.exchanges):
            return shlex.join(["inferproof", "check", "TARGET", "--only", self.result.id])
        if not self.fault:
            return shlex.join(["inferproof", "replay", "report.json", self.result.id])
        setup = {"reference": [], "remote": ["TARGET"], "gateway": ["TARGET", "--upstream-listen", "HOST:PORT"]}
        scenario = f"{self.fault.id}.toml" if self.fault.scenario_toml else self.fault.id
        return shlex.join(["inferproof", "chaos", *setup[self.fault.setup], "--scenario", scenario])


def broken_rules(report: Report) -> list[BrokenRule]:
    """Failures, then warnings, then known failures. A rule's gravest breach stands for it, and holds the others."""
    by_rule: defaultdict[str, defaultdict[str, list[BrokenRule]]] = defaultdict(lambda: defaultdict(list))
    for broken in sorted(sightings(report), key=lambda broken: broken.rank):
        by_rule[broken.result.id][broken.finding.label].append(broken)
    rules = [list(map(_in_one, breaches.values())) for breaches in by_rule.values()]
    return [replace(first, others=others) for first, *others in rules]


def _in_one(seen: list[BrokenRule]) -> BrokenRule:
    return replace(seen[0], other_places=[other.place or "in the checks" for other in seen[1:]])


def sightings(report: Report) -> Iterator[BrokenRule]:
    for place, results in (("", report.checks or []), ("under load", report.load.checks if report.load else [])):
        yield from (BrokenRule(result, breach, place) for result in results for breach in result.breaches)
    for fault in report.faults or []:
        place = f"under the fault {fault.id}"
        yield from (BrokenRule(result, one, place, fault) for result in fault.findings for one in result.breaches)
