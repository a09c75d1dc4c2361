"""What every format says about a report, worked out once."""

from collections import Counter
from functools import cached_property

from inferproof.api.values import as_list, dicts
from inferproof.report.areas import UNTESTED, Standing, standings
from inferproof.report.client_tables import shown_clients
from inferproof.report.findings import BrokenRule, broken_rules, by_cause
from inferproof.report.harms import Harm
from inferproof.report.prompt_cache import cache_lines
from inferproof.report.untested import Untested, untested_on_routes, untested_rules, untested_wholes
from inferproof.report.wording import clipped, counted, measure, ms, number
from inferproof.results import gate
from inferproof.results.completeness import gaps
from inferproof.results.report import Report
from inferproof.results.server import Server, server_of
from inferproof.vocabulary import Verdict

_OUTCOMES = {
    gate.PASSED: ("Passed", "pass"),
    gate.FAILED: ("Failed", "fail"),
    gate.INCOMPLETE: ("Incomplete", "error"),
    gate.INTERRUPTED: ("Interrupted", "error"),
}
_MOST_GAPS = 2
SIMULATED = "These figures come from the simulated engine, a toy model, not from real inference."


class Digest:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.broken: list[BrokenRule] = broken_rules(report)
        self.findings: list[BrokenRule] = by_cause(self.broken)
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
        sentences = [self.tally, *(clipped(str(gap), 500) for gap in self.gaps[:_MOST_GAPS])]
        if len(self.gaps) > _MOST_GAPS:
            sentences.append(f"The report names {counted(len(self.gaps) - _MOST_GAPS, 'more gap')}.")
        if untested := [one.title.lower() for one in self.promises if not one.tested]:
            sentences.append(f"Promises not tested: {', '.join(untested)}.")
        return " ".join(sentences)

    @property
    def tally(self) -> str:
        """The counts, and the clients that break: warnings can break all of them in a run that passes."""
        clients = shown_clients(self.report)
        broken = {one.id for one in clients if one.verdict == "breaks"}
        if not broken:
            return f"{self._counts}."
        share = f"{len(broken)} of {counted(len({one.id for one in clients}), 'agent client')}"
        where = " on some route" * any(one.id in broken and one.verdict != "breaks" for one in clients)
        why = ", which fails a run only if the profile requires them" * (self.tone == "pass")
        return f"{self._counts}. {share} will break{where}{why}."

    def worst(self, most: int) -> list[BrokenRule]:
        """In their order, but so that many findings of one harm do not crowd out the other harms of a failed run."""
        seen: Counter[Harm] = Counter()
        turns = []
        for position, one in enumerate(self.findings):
            seen[one.harm] += 1
            turns.append((one.rank[:2], max(seen[one.harm], 2), position))
        return [self.findings[position] for position in sorted(turn[-1] for turn in sorted(turns)[:most])]

    @property
    def overview(self) -> list[Standing]:
        """The promises, then each other area that the run touched, the broken ones first."""
        rest = [one for one in self.areas if not one.is_promise and (one.results or one.broken)]
        return self.promises + sorted(rest, key=lambda one: one.word != "broken")

    @cached_property
    def server(self) -> Server:
        """An older report did not keep the server's word, but its findings' replies have it."""
        target, upstream = self.report.target, self.report.upstream
        replies = [] if self.report.audit else [sent for one in self.broken for sent in one.finding.exchanges]
        said = target.server or server_of(
            (header for one in replies for header in one.headers), (one.body.text for one in replies)
        )
        tested = upstream and " at ".join([said.behind or upstream.model, upstream.base_url])
        return Server(name=said.name, behind=target.engine or tested or said.behind)

    @property
    def purpose(self) -> str:
        """What the page is."""
        if self.report.audit:
            return "Recorded API traffic, judged against the OpenAI-compatible API"
        names = {"check": "conformance", "load": "load", "chaos": "faults", "stages": "latency by stage"}
        ran = ", ".join(names[part] for part, section in self.parts.items() if section)
        return "A test of an OpenAI-compatible endpoint" + (f": {ran}" if ran else "")

    @property
    def subject(self) -> dict[str, str]:
        """What was tested."""
        target = self.report.target
        facts = {
            "Server": self.server.name or ("" if self.report.audit else "does not give its name"),
            "Behind it": self.server.behind,
            "Model": target.model,
            "Address": target.base_url,
            "Judged" if self.report.audit else "Tested": f"{self.report.started:%Y-%m-%d %H:%M %Z}",
        }
        return {name: text for name, text in facts.items() if text}

    @property
    def untested_routes(self) -> dict[str, str]:
        return {name: reason for name, reason in self.report.routes.items() if reason != "tested"}

    @property
    def _counts(self) -> str:
        labels = Counter(broken.label for broken in self.broken)
        passed = sum(standing.counts[Verdict.PASS] for standing in self.areas)
        untested = sum(len(group.subjects) for group in self.untested)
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
        return untested_rules(self.report, {broken.result.id for broken in self.broken})

    @cached_property
    def not_tested(self) -> list[Untested]:
        """Everything without a verdict: the larger things first."""
        absent = [name for name, section in self.parts.items() if not section]
        return [*untested_wholes(self.report, absent), *self.untested, *untested_on_routes(self.report)]

    @property
    def load_summary(self) -> list[str]:
        if not (load := self.report.load):
            return []
        rates = f"{number(load.requests_per_s)} calls and {number(load.output_tokens_per_s)} output tokens a second"
        calls = counted(load.calls, "call") + (f" after {load.setup_requests} to set up" if load.setup_requests else "")
        lines = [load.workload, f"{calls}, {load.errors:,} failed; {rates}."]
        times = (("First token", load.ttft_ms), ("Between tokens", load.itl_ms), ("Whole call", load.e2e_ms))
        lines += [f"{name}: p50 {ms(one.p50)}, p99 {ms(one.p99)}." for name, one in times if one]
        return lines + self.cache_summary

    @property
    def cache_summary(self) -> list[str]:
        return cache_lines(self.report.load.cache) if self.report.load else []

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
    def facts(self) -> dict[str, str]:
        """What is needed to repeat the run."""
        report, target, machine = self.report, self.report.target, self.report.machine
        facts = {
            "Target": target.base_url,
            "Server": self.server.name,
            "Behind it": self.server.behind,
            "Model": target.model,
            "Routes": ", ".join(name for name in report.routes if name not in self.untested_routes),
            "Routes under load": self._load_routes,
            "Route of faults and stages": report.called_route and f"{report.called_route} alone",
            "Started": f"{report.started:%Y-%m-%d %H:%M %Z}",
            "Spent": self.spend,
            "Seed": str(report.seed),
            "Gate": f"--fail-on {report.fail_on}" + "".join(f", {area} required" for area in report.required),
            "Tolerances": ", ".join(map(str, as_list(target.profile.get("tolerances")))),
            "Model traits": ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in report.traits.items()),
            "Fingerprint": self._fingerprint,
            "Versions": f"inferproof {report.inferproof_version}, Python {machine.python}",
            "Run from": f"{machine.processor}, {counted(machine.cores, 'core')}, {machine.system}",
        }
        return {name: text for name, text in facts.items() if text}

    @property
    def _load_routes(self) -> str:
        mix = dicts(self.report.load.settings.get("calls")) if self.report.load else []
        names = dict.fromkeys(str(calls["route"]) for calls in mix if "route" in calls)
        return f"{', '.join(names)} alone" if names else ""

    @property
    def _fingerprint(self) -> str:
        if not (taken := self.report.fingerprint):
            return ""
        prompts = counted(len(taken.samples), "prompt")
        return f"{prompts} on {taken.route}. With it, inferproof compare tells whether two runs met the same model."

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
