"""What every format says about a report, worked out once."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from inferproof.api.values import as_list
from inferproof.report.areas import UNTESTED, Standing, standings
from inferproof.report.findings import BrokenRule, broken_rules
from inferproof.report.prompt_cache import cache_lines
from inferproof.report.wording import clipped, counted, measure, ms, number
from inferproof.results import gate
from inferproof.results.completeness import gaps, shortfalls
from inferproof.results.report import Report
from inferproof.vocabulary import Verdict

_OUTCOMES = {
    gate.PASSED: ("Passed", "pass"),
    gate.FAILED: ("Failed", "fail"),
    gate.INCOMPLETE: ("Incomplete", "error"),
    gate.INTERRUPTED: ("Interrupted", "error"),
}
_MOST_GAPS = 2
SIMULATED = "These figures come from the simulated engine, a toy model, not from real inference."


@dataclass(frozen=True)
class Untested:
    verdict: Verdict
    reason: str
    ids: list[str]


class Digest:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.broken: list[BrokenRule] = broken_rules(report)
        self.areas: list[Standing] = standings(report, self.broken)
        self.promises = [standing for standing in self.areas if standing.is_promise]
        self.outcome, self.tone = _OUTCOMES[gate.exit_status(report)]
        self.gaps = gaps(report)
        self.caveat = SIMULATED if report.target.simulated else None
        self.parts = {"check": report.checks, "load": report.load, "chaos": report.faults, "stages": report.stages}

    @property
    def ran(self) -> bool:
        return any(self.parts.values())

    @property
    def headline(self) -> str:
        """The counts, what could not be measured with its cure, and the promises that were not tested."""
        sentences = [f"{self._counts}.", *(clipped(str(gap), 500) for gap in self.gaps[:_MOST_GAPS])]
        if len(self.gaps) > _MOST_GAPS:
            sentences.append(f"The report names {counted(len(self.gaps) - _MOST_GAPS, 'more gap')}.")
        if untested := [one.title.lower() for one in self.promises if one.word in ("not tested", "unsupported")]:
            sentences.append(f"Promises not tested: {', '.join(untested)}.")
        return " ".join(sentences)

    @property
    def shortfalls(self) -> list[str]:
        return list(map(str, shortfalls(self.report)))

    @property
    def untested_routes(self) -> dict[str, str]:
        return {name: reason for name, reason in self.report.routes.items() if reason != "tested"}

    @property
    def _counts(self) -> str:
        labels = Counter(broken.label for broken in self.broken)
        passed = sum(standing.counts[Verdict.PASS] for standing in self.areas)
        untested = sum(len(group.ids) for group in self.untested)
        parts = [
            labels["fail"] and f"{counted(labels['fail'], 'rule')} failed",
            labels["warn"] and counted(labels["warn"], "warning"),
            labels["known"] and counted(labels["known"], "known failure"),
            self.objections and counted(len(self.objections), "unmet condition"),
            passed and f"{passed:,} passed",
            untested and f"{untested:,} untested",
        ]
        return ", ".join(part for part in parts if part) or ("no findings" if self.ran else "nothing ran")

    @cached_property
    def objections(self) -> list[str]:
        """What fails the run without being a finding."""
        report, texts = self.report, []
        for standing in self.areas:
            untested = [result for result in standing.results if result.verdict in UNTESTED]
            count = sum(bool(gate.objection(result, report.fail_on, report.required)) for result in untested)
            if count:
                cause = "the profile requires it" if standing.area in report.required else "--fail-on forbids that"
                texts.append(f"{standing.area} has {counted(count, 'untested rule')}, and {cause}.")
        rest = {
            "checks": [result for result in report.checks or [] if result.verdict is Verdict.PASS],
            "load": report.load and report.load.model_copy(update={"checks": []}),
            "faults": [fault for fault in report.faults or [] if not fault.findings],
        }
        return texts + gate.objections(report.model_copy(update=rest))

    @cached_property
    def untested(self) -> list[Untested]:
        """Rules and faults, grouped by reason: errors first, then the largest groups."""
        settled_elsewhere = {broken.result.id for broken in self.broken}
        groups: defaultdict[tuple[Verdict, str], list[str]] = defaultdict(list)
        for result in self.report.owed:
            if result.verdict is Verdict.ERROR or (result.verdict in UNTESTED and result.id not in settled_elsewhere):
                groups[result.verdict, result.reason or "No reason is recorded."].append(result.id)
        listed = [Untested(verdict, reason, ids) for (verdict, reason), ids in groups.items()]
        return sorted(listed, key=lambda group: (group.verdict is not Verdict.ERROR, -len(group.ids)))

    @property
    def load_summary(self) -> list[str]:
        if not (load := self.report.load):
            return []
        rates = f"{number(load.requests_per_s)} calls and {number(load.output_tokens_per_s)} output tokens a second"
        calls = counted(load.calls, "call") + (f" after {load.setup_requests} to set up" if load.setup_requests else "")
        lines = [load.workload, f"{calls}, {load.errors:,} failed; {rates}."]
        times = (("First token", load.ttft_ms), ("Between tokens", load.itl_ms), ("Whole call", load.e2e_ms))
        return (
            lines
            + [f"{name}: p50 {ms(one.p50)}, p99 {ms(one.p99)}." for name, one in times if one]
            + cache_lines(load.cache)
        )

    @property
    def load_remarks(self) -> list[str]:
        if not (load := self.report.load):
            return []
        lines = []
        if load.generator.saturated:
            lines.append(f"The load generator was saturated. {load.generator.advice or ''}".strip())
        if load.capacity:
            lines.append(load.capacity.summary)
        if load.cache and load.cache.problem:
            lines.append(load.cache.problem)
        if grew := load.growth:
            lines.append(f"Under load, {grew.stage} grew most: from {ms(grew.before_ms)} to {ms(grew.after_ms)}.")
        return lines + load.notes

    @property
    def cost_summary(self) -> list[str]:
        return [
            f"Cost by {cost.basis}: {measure(cost.total, cost.currency)} in all, "
            f"{measure(cost.per_million_output_tokens, cost.currency)} for a million output tokens."
            for cost in (self.report.load.cost if self.report.load else [])
        ]

    @property
    def fault_summary(self) -> str:
        faults = self.report.faults or []
        counts = Counter(fault.verdict for fault in faults)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        return f"{counted(len(faults), 'scenario')}: {tally}."

    @property
    def parts_not_run(self) -> list[str]:
        return [name for name, section in self.parts.items() if not section]

    @property
    def facts(self) -> dict[str, str]:
        """What is needed to repeat the run."""
        report, target, machine = self.report, self.report.target, self.report.machine
        facts = {
            "Target": target.base_url,
            "Model": target.model,
            "Engine": target.engine,
            "Routes": ", ".join(name for name in report.routes if name not in self.untested_routes),
            "Started": f"{report.started:%Y-%m-%d %H:%M %Z}",
            "Spent": self.spend,
            "Seed": str(report.seed),
            "Gate": f"--fail-on {report.fail_on}" + "".join(f", {area} required" for area in report.required),
            "Tolerances": ", ".join(map(str, as_list(target.profile.get("tolerances")))),
            "Model traits": ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in report.traits.items()),
            "Versions": f"inferproof {report.inferproof_version}, Python {machine.python}",
            "Run from": f"{machine.processor}, {counted(machine.cores, 'core')}, {machine.system}",
        }
        return {name: text for name, text in facts.items() if text}

    @property
    def effort(self) -> str:
        if not (audit := self.report.audit):
            return f"Spent {self.spend}. Seed {self.report.seed}."
        calls = counted(sum(host.calls for host in audit.hosts), "call")
        return f"Judged {calls} from {counted(audit.files, 'recording')}, and sent nothing."

    @property
    def spend(self) -> str:
        spent, seconds = self.report.spent, measure(self.report.duration_s, "s")
        return f"{counted(spent.requests, 'request')} and {counted(spent.tokens, 'token')} in {seconds}"
