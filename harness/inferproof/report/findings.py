"""Each cause once, the most harmful first: its rule, the rule's distinct breaches, and every place where it broke."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from inferproof.report.causes import quoted_error
from inferproof.report.commands import Command, commands
from inferproof.report.harms import Harm, Meaning, meaning, meanings
from inferproof.report.wording import clipped, counted, some
from inferproof.results.breaches import ANY_ROUTE, oddity, route_order
from inferproof.results.checks import CheckResult, Finding
from inferproof.results.faults import FaultResult
from inferproof.results.report import Report
from inferproof.results.upstream import Origin
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Area, Level, Stage, Verdict

_ORIGINS: dict[Origin | None, str] = {
    Origin.CAUSED: "The gateway caused it.",
    Origin.PASSED_ON: "The gateway passed it on from the engine.",
    Origin.UNKNOWN: "The engine gave no evidence on it.",
}
_PARTS: dict[str, str] = {  # a stage, as a part that a single server has too
    Stage.BALANCER: "retries and the choice of a replica",
    Stage.TOKENIZER: "the chat template or the tokenizer",
    Stage.ROUTER: "the choice of a model",
    Stage.PREFILL: "the processing of the prompt (prefill)",
    Stage.DECODE: "sampling and generation (decode)",
    Stage.POSTPROCESS: "the code that turns tokens into a reply",
    Stage.BILLING: "token counting and bookkeeping",
}
_API_LAYER = "the API layer, which checks requests and writes replies"
_SIGNS_OF_AREAS = {  # in a request
    Area.TOOLS: re.compile(r'"(tools|functions|tool_calls)": ?\[\s*\{|"type": ?"(tool_use|tool_result|function_call)'),
    Area.STRUCTURED_OUTPUT: re.compile(r'"type": ?"json_(schema|object)"'),
    Area.IMAGES: re.compile(r'"type": ?"(image|image_url|input_image)"'),
}
_SERVER_ERROR = re.compile(r"HTTP 5(?!01)\d\d\b")


def anchor(kind: str, name: str) -> str:
    return f"{kind}-{re.sub(r'[^A-Za-z0-9.-]+', '-', name)}"


@dataclass(frozen=True)
class BrokenRule:
    result: CheckResult
    finding: Finding
    place: str  # empty for the checks
    fault: FaultResult | None = None
    repeats: list["BrokenRule"] = field(default_factory=list)  # the same breach on other routes and in other places
    others: list["BrokenRule"] = field(default_factory=list)  # the rule's other breaches
    clients: dict[str, str] = field(default_factory=dict)  # those that the rule breaks: id and name
    same_cause: list["BrokenRule"] = field(default_factory=list)  # other rules that the same error breaks

    @property
    def anchor(self) -> str:
        return anchor("finding", self.result.id)

    @property
    def known(self) -> bool:
        return self.finding.known_failure

    @property
    def label(self) -> str:
        return "known" if self.known else self.finding.verdict.value

    @property
    def title(self) -> str:
        return self._meaning.sentence

    @property
    def _meaning(self) -> Meaning:
        """A retired rule may have asked for more than its successor's sentence says."""
        if retired := self.finding.retired_rule:
            return Meaning(Harm.ANSWER, f"The former rule {retired} is broken.", len(meanings()))
        return meaning(self.result)

    @property
    def harm(self) -> Harm:
        """The rule's, unless the evidence shows worse, or only a dialect."""
        harm = self._meaning.harm
        if self.finding.tolerance and self.finding.verdict is not Verdict.FAIL and harm is not Harm.LEAK:
            harm = Harm.NONSTANDARD
        elif not self.fault and _SERVER_ERROR.match(self.finding.got) and harm.rank > Harm.CLIENT.rank:
            harm = Harm.CRASH
        return Harm.CLIENT if self.clients and harm.rank > Harm.CLIENT.rank else harm

    @property
    def rank(self) -> tuple[int, ...]:
        """Within a harm, breaking several clients counts for more than the verdict."""
        warned, hurt = self.finding.verdict is not Verdict.FAIL, len(self.clients)
        return self.known, not self.grave, self.harm.rank, -max(hurt, 1), warned, -hurt, self._meaning.position

    @property
    def grave(self) -> bool:
        """A failure, or a warning that stands among them: a hang, a leak, or one that breaks a client."""
        serious = self._meaning.harm in (Harm.CRASH, Harm.LEAK) and not self.finding.tolerance
        return not self.known and (self.finding.verdict is Verdict.FAIL or serious or bool(self.clients))

    @property
    def routes(self) -> list[str]:
        """Of this breach."""
        return list(dict.fromkeys(one.finding.route for one in (self, *self.repeats)))

    @property
    def name(self) -> str:
        """Of this breach among the rule's."""
        at, kind = self.finding.recorded, self.finding.kind
        return ", ".join(self.routes) + (f": {kind}" if kind else "") + (f" at {at.host}" if at else "")

    @cached_property
    def breaches(self) -> list["BrokenRule"]:
        """All that this finding stands for, one by one."""
        own = [sighting for one in (self, *self.others) for sighting in (one, *one.repeats)]
        return own + [one for rule in self.same_cause for one in rule.breaches]

    @property
    def all_routes(self) -> list[str]:
        return sorted({one.finding.route for one in self.breaches} - {ANY_ROUTE}, key=route_order)

    @property
    def all_clients(self) -> dict[str, str]:
        return {key: name for one in (self, *self.same_cause) for key, name in one.clients.items()}

    @cached_property
    def areas(self) -> list[Area]:
        """Its own, and that of any feature which a breach's request used."""
        found = [one.result.area for one in self.breaches]
        bodies = [sent.request.body.text for one in self.breaches for sent in one.finding.exchanges[:4]]
        used = [area for area, sign in _SIGNS_OF_AREAS.items() if any(map(sign.search, bodies))]
        return list(dict.fromkeys(found + used))

    @property
    def reach(self) -> str:
        """Where it shows and whom it hurts, in a few words."""
        places = [] if any(not one.place for one in self.breaches) else [self.place]
        hosts = list(dict.fromkeys(at.host for one in self.breaches if (at := one.finding.recorded)))
        origins = {one.finding.origin for one in self.breaches}
        whose = {Origin.CAUSED: "caused by the gateway", Origin.PASSED_ON: "from the engine"}
        parts = [
            self.all_routes and f"on {some(self.all_routes, 4)}",
            hosts and f"at {some(hosts, 2)}",
            *places,
            *(words for origin, words in whose.items() if origin in origins),
            self.all_clients and f"breaks {some(list(self.all_clients.values()))}",
        ]
        return "; ".join(part for part in parts if part)

    @property
    def frequency(self) -> str:
        result, finding = self.result, self.finding
        here = [one for one in (self, *self.repeats) if one.place == self.place]
        sentences = [f"In {some(list(map(_cases, here)), 4)} {self.place}".strip() + "."]
        if finding.only_when and finding.count > 1:
            sentences.append(f"All were {', '.join(finding.only_when)}.")
        if at := finding.recorded:
            sentences.append(f"The example is call {at.call:,} of {at.file}, to {at.host}.")
        sentences.append(_ORIGINS.get(finding.origin, ""))
        if again := finding.reproduced:
            sentences.append(f"Repeated, it broke {again.broken:,} of {counted(again.tries, 'time')}.")
        if sound := [name for name, one in result.routes.items() if one.verdict is Verdict.PASS and name != ANY_ROUTE]:
            sentences.append(f"The rule held on {some(sound, 5)}.")
        if places := dict.fromkeys(one.place or "in the checks" for one in self.repeats if one.place != self.place):
            sentences.append(f"Also {some(list(places), 5)}.")
        return " ".join(filter(None, sentences))

    @property
    def where_to_look(self) -> str:
        """A rule's stage is only where it is usually broken. Testing the engine too is what traces a breach."""
        usually = f"this rule is usually broken in {_PARTS.get(self.result.stage, _API_LAYER)}."
        if self.finding.origin is Origin.CAUSED:
            return "In the gateway."
        if self.finding.origin is Origin.PASSED_ON:
            return f"In the engine behind the gateway, where {usually}"
        return f"Not traced, but {usually}"

    @property
    def leniency(self) -> str:
        """Why a broken MUST is only a warning."""
        if self.result.level is not Level.MUST or self.finding.verdict is not Verdict.WARN:
            return ""
        dialect = next((one.description for one in Tolerance if one == self.finding.tolerance), "")
        return f"The rule is a MUST, but this breach is a known dialect, which only warns. {dialect}".strip()

    @property
    def given(self) -> str:
        """What the rule was told beside the exchanges."""
        return "; ".join(f"{name}: {clipped(str(value), 300)}" for name, value in self.finding.facts.items())

    @property
    def request_ids(self) -> str:
        return some([clipped(name, 100) for name in dict.fromkeys(self.finding.request_ids)], 6)

    def commands(self, longest: int) -> list[Command]:
        return commands(self.result.id, self.finding, longest)

    def script(self, longest: int) -> list[str]:
        """The curl lines, each under its label as a comment."""
        return [line for one in self.commands(longest) for line in (f"# {one.label}", one.line)]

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


def _cases(one: BrokenRule) -> str:
    route = one.finding.route
    there = one.result.routes.get(route, one.result)
    where = "" if route == ANY_ROUTE else f" on {route}"
    return f"{one.finding.count:,} of {counted(there.held + there.broken, 'case')}{where}"


def _as_example(one: BrokenRule) -> tuple[object, ...]:
    """The gravest breach stands for a rule; of those, the one with the most ordinary request."""
    finding = one.finding
    odd = min((oddity(sent.request.body.text, sent.request.legal) for sent in finding.exchanges[:1]), default=0)
    mildness = one.known, finding.verdict is not Verdict.FAIL, bool(finding.tolerance)
    return *mildness, bool(one.place), bool(finding.retired_rule), odd, route_order(finding.route)


def broken_rules(report: Report) -> list[BrokenRule]:
    """One for each rule, the most harmful first."""
    by_rule: defaultdict[str, defaultdict[object, list[BrokenRule]]] = defaultdict(lambda: defaultdict(list))
    for one in sorted(sightings(report), key=_as_example):
        at = one.finding.recorded
        by_rule[one.result.id][one.finding.kind, one.label, one.finding.origin, at and at.host].append(one)
    rules = []
    for name, breaches in by_rule.items():
        first, *others = (replace(seen[0], repeats=seen[1:]) for seen in breaches.values())
        hurt = {one.id: (one.name or one.id).rsplit(" ", 1)[0] for one in report.clients if name in one.rules}
        rules.append(replace(first, others=others, clients=hurt))
    return sorted(rules, key=lambda rule: rule.rank)


def by_cause(rules: list[BrokenRule]) -> list[BrokenRule]:
    """A rule joins a graver one if each of its breaches quotes an error that the graver one quotes too."""
    leads: list[tuple[BrokenRule, set[str | None], list[BrokenRule]]] = []
    for rule in rules:
        errors = {quoted_error(one.finding.got) for one in rule.breaches}
        for lead, known, followers in leads:
            if None not in errors and errors <= known and lead.label in (rule.label, "fail") and not rule.known:
                followers.append(rule)
                break
        else:
            leads.append((rule, errors, []))
    return [replace(lead, same_cause=followers) for lead, _, followers in leads]


def sightings(report: Report) -> Iterator[BrokenRule]:
    for place, results in (("", report.checks or []), ("under load", report.load_checks)):
        yield from (BrokenRule(result, breach, place) for result in results for breach in result.breaches)
    for fault in report.faults or []:
        place = f"under the fault {fault.id}"
        yield from (BrokenRule(result, one, place, fault) for result in fault.findings for one in result.breaches)
