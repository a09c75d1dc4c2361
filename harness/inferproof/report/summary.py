"""The summary that ends a run on the terminal."""

import sys
from itertools import chain, groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from inferproof.report.audit_tables import host_table
from inferproof.report.client_tables import client_table
from inferproof.report.digest import Digest
from inferproof.report.findings import BrokenRule
from inferproof.report.load_tables import curve_table
from inferproof.report.origins import origin_table
from inferproof.report.screen import labelled, show, show_table, styled
from inferproof.report.waterfall import waterfall
from inferproof.report.wording import clipped, counted, some
from inferproof.vocabulary import Verdict
from inferproof_base.printable import printable

_LONGEST_CURL = 4000
_MOST_GROUPS = 6
_MOST_BREACHES = 12
_MOST_RECALLED = 5  # at the end of a long summary, whose start has scrolled away


def print_summary(digest: Digest, folder: Path | None) -> None:
    report, console = digest.report, Console()
    if digest.ran:
        _print_results(console, digest)
    for problem in report.problems:
        part = f"{problem.part}: " if digest.ran else ""
        print(printable(f"inferproof: {part}{problem.message}"), file=sys.stderr)
    if digest.ran:
        show(console, _footer(digest, folder))
    elif report.interrupted:
        print("inferproof: interrupted", file=sys.stderr)


def _print_results(console: Console, digest: Digest) -> None:
    report = digest.report
    in_full = {"fail"} if report.fail_on == "fail" else {"fail", "warn"}
    for shown_in_full, findings in groupby(digest.findings, lambda broken: broken.label in in_full):
        paragraphs = list(map(_in_full if shown_in_full else _in_brief, findings))
        for lines in paragraphs if shown_in_full else [list(chain(*paragraphs))]:
            show(console, lines)
    show(console, [line for text in digest.objections for line in labelled("FAIL", [text], "fail")])
    show(console, _untested(digest))
    routes = [f"{name}: {clipped(reason, 160)}" for name, reason in digest.untested_routes.items()]
    show(console, [line for text in routes for line in labelled("route untested", [text], "dim", 16)])
    show(console, _areas(digest))
    if origins := origin_table(report):
        show_table(console, origins)
    if report.audit:
        show_table(console, host_table(report.audit))
    show(console, _clients(digest))
    show(console, _load(digest))
    if report.load and report.load.capacity and (curve := curve_table(report.load.capacity.steps)):
        show_table(console, curve)
    show(console, labelled("Faults", [digest.fault_summary] if report.faults else []))
    if report.stages and report.latency:
        console.print()
        alone = not (report.checks or report.load or report.faults)
        console.print(waterfall(report.stages, report.latency, brief=not alone))


def _in_full(broken: BrokenRule) -> list[Text]:
    result, finding = broken.result, broken.finding
    lines = [f"{broken.harm.words}: {broken.title}", f"{result.id}: {result.statement}"]
    lines += [f"Expected: {finding.expected}", f"Got:      {finding.got}", broken.frequency, *_tolerance(broken)]
    lines += broken.script(_LONGEST_CURL)
    if broken.fault:
        lines.append(f"It needs its fault: {broken.retest}")
    lines += _other_breaches(broken) + _same_cause(broken)
    return labelled(broken.label.upper(), lines, broken.label)


def _in_brief(broken: BrokenRule) -> list[Text]:
    name, finding = f"{broken.result.id} {broken.place}".strip(), broken.finding
    if broken.known:
        return labelled("known", [f"{name}: {some([one.name for one in (broken, *broken.others)])}"], "dim")
    more = f"{len(broken.others) + 1} distinct breaches" if broken.others else ""
    title = f"{broken.title} ({'; '.join(filter(None, [broken.reach, more])) or 'on any route'})"
    evidence = f"{name}: expected {clipped(finding.expected, 120)}; got {clipped(finding.got, 120)}"
    return labelled("warn", [title, evidence, *_tolerance(broken), *_same_cause(broken)], "warn")


def _same_cause(broken: BrokenRule) -> list[str]:
    return [f"The same error breaks {one.result.id} ({one.label}): {one.title}" for one in broken.same_cause]


def _other_breaches(broken: BrokenRule) -> list[str]:
    new = [one for one in broken.others if not one.known]
    lines = [f"Also {one.name}; got {clipped(one.finding.got, 80)}" for one in new[:_MOST_BREACHES]]
    if len(new) > _MOST_BREACHES:
        lines.append(f"The report has {len(new) - _MOST_BREACHES} more.")
    if known := len(broken.others) - len(new):
        lines.append(f"These are new. known_failures accepts the rule's {known} other breach{'es' * (known > 1)}.")
    elif len({one.finding.kind for one in (broken, *new)}) > 1:
        lines.append("A known failure must name each breach. To accept these: inferproof baseline PROFILE.toml")
    return lines


def _tolerance(broken: BrokenRule) -> list[str]:
    name = broken.finding.tolerance
    why = "A MUST, but a known dialect, so only a warning. " if broken.leniency else ""
    return [f'{why}To accept it, add "{name}" to tolerances in the profile.'] if name else []


def _untested(digest: Digest) -> list[Text]:
    lines = []
    for group in digest.untested[:_MOST_GROUPS]:
        tone = "error" if group.label == Verdict.ERROR else "dim"
        text = f"{some(group.subjects, 2)}: {clipped(group.reason, 240)} {clipped(group.remedy, 240)}"
        lines += labelled(group.label, [text], tone, 14)
    if rest := sum(len(group.subjects) for group in digest.untested[_MOST_GROUPS:]):
        lines.append(styled(f"{'':14}The report gives the reasons for {rest} more.", "dim"))
    return lines


def _areas(digest: Digest) -> list[Text]:
    return [
        Text.assemble(
            styled(f"{one.title:19}", "title"), styled(f"{one.word:14} ", one.tone), styled(one.detail, "dim")
        )
        for one in digest.areas
        if one.word == "broken" or (one.is_promise and one.results)
    ]


def _clients(digest: Digest) -> list[Text]:
    rows = client_table(digest.report, 160).rows
    names, routes = (max((len(row[n].text) for row in rows), default=0) + 2 for n in (0, 1))
    return [
        Text.assemble(
            styled(name.text.ljust(names), "title"),
            styled(route.text.ljust(routes)),
            styled(verdict.text, verdict.tone),
            *(styled(f": {cause.text}", "dim") for cause in why if cause.text),
        )
        for name, route, verdict, *why in rows
    ]


def _load(digest: Digest) -> list[Text]:
    failures = [
        f"{counted(one.count, 'call')} failed with {one.cause} at {one.stage}: {clipped(one.example, 120)}"
        for one in (digest.report.load.failures[:3] if digest.report.load else [])
    ]
    return labelled("Load", [*digest.load_summary, *failures, *digest.cost_summary, *digest.load_remarks])


def _footer(digest: Digest, folder: Path | None) -> list[Text]:
    worst = [f"{one.harm.words}: {one.title}" for one in digest.worst(_MOST_RECALLED) if one.grave]
    return [
        *labelled("Worst", worst if len(digest.findings) > _MOST_RECALLED else []),
        Text.assemble(styled(digest.outcome, digest.tone), styled(f": {digest.headline}")),
        *([styled(digest.caveat, "warn")] if digest.caveat else []),
        styled(digest.effort, "dim"),
        *([styled(f"Report: {folder / 'report.html'}")] if folder else []),
    ]
