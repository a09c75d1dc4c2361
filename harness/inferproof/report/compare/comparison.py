"""What every format says about a comparison, and its exit status."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from inferproof.report.compare.changes import changes, fault_verdicts, rule_verdicts
from inferproof.report.compare.choice import Column
from inferproof.report.compare.measures import load_measures, stage_measures, unlike_work
from inferproof.report.compare.regressions import grouped
from inferproof.report.compare.tables import side_by_side
from inferproof.report.digest import SIMULATED, Digest
from inferproof.report.table import Cell, Table
from inferproof.report.wording import ABSENT, clipped, counted, some
from inferproof.results import gate
from inferproof.results.completeness import gaps
from inferproof.results.report import Report
from inferproof.results.stored import report_file
from inferproof_base.errors import ConfigError

_MOST_LONE_ROWS = 12


class Comparison:
    def __init__(
        self, reports: Sequence[Report], paths: Sequence[Path], *, purpose: str | None, threshold: float, fail_on: str
    ) -> None:
        digests = [Digest(report) for report in reports]
        # Names, models and addresses all change between releases, so none of them may switch the gate off.
        self.gated = purpose == "before-after" if purpose else len(reports) == 2
        if self.gated and len(reports) != 2:
            raise ConfigError("Before and after takes two reports.", got=str(len(reports)), fix="Leave out --as.")
        self.title = "Before and after" if self.gated else "Side by side"
        self.purpose = f"{len(reports)} test runs against OpenAI-compatible endpoints, a column for each"
        advice = " To compare two vendors without a gate, add --as side-by-side." if self.gated and not purpose else ""
        self.explanation = f"{self.title}.{advice}"
        self.names = ["before", "after"] if self.gated else _names(reports, paths)
        pages = [report_file(path).with_suffix(".html") for path in paths]
        self.columns = list(map(Column, self.names, digests, pages))
        tables = side_by_side(digests, self.names)
        self.tables = {name: shared for name, table in tables.items() if (shared := _shared_rows(table))}
        lone = [f"{one.title} ({', '.join(_filled(one))})" for name, one in tables.items() if name not in self.tables]
        self.dropped = f"Left out, for lack of a second report to compare with: {'; '.join(lone)}." if lone else ""
        self.causes = grouped(changes(reports[0], reports[1], threshold, fail_on)) if self.gated else []
        self.regressions = sum(cause.lead.kind == "regressed" for cause in self.causes)
        self.notes = self._notes(reports)
        self.gaps = _gaps(*reports) if self.gated else []
        self.status = self._status(*reports) if self.gated else gate.PASSED

    def _status(self, before: Report, after: Report) -> int:
        if self.regressions:
            return gate.FAILED
        if self.gaps:
            return gate.INCOMPLETE
        if not _subjects(before) & _subjects(after):
            raise ConfigError(
                "The two reports have no rule, fault or figure in common.", fix="Run the same command for both."
            )
        return gate.PASSED

    @property
    def outcome(self) -> Cell:
        if not self.gated:
            return Cell("Side by side: nothing is judged a regression")
        if self.status == gate.INCOMPLETE:
            return Cell(f"Incomplete: {clipped(self.gaps[0], 600).removesuffix('.')}", "error")
        if self.regressions:
            return Cell(counted(self.regressions, "regression"), "fail")
        return Cell("No regression", "pass")

    def _notes(self, reports: Sequence[Report]) -> list[str]:
        """What limits the comparison."""
        whose: defaultdict[str, list[str]] = defaultdict(list)
        for name, report in zip(self.names, reports, strict=True):
            for caveat in _caveats(report):
                whose[caveat].append(name)
        notes = [f"{', '.join(names)}: {caveat}" for caveat, names in whose.items()]
        if len({(one.machine.processor, one.machine.cores) for one in reports}) > 1:
            notes.append("The runs were made from different machines.")
        return notes + (_unjudged(*reports) if self.gated else [])


def _filled(table: Table) -> list[str]:
    """The names of the columns that have something to show."""
    return [name for n, name in enumerate(table.header) if n and any(row[n].text != ABSENT for row in table.rows)]


def _shared_rows(table: Table) -> Table:
    """A row that only one column fills compares nothing, so it moves to the note."""
    rows, lone = [], defaultdict(list)
    for row in table.rows:
        filled = [n for n, cell in enumerate(row) if n and cell.text != ABSENT]
        if len(filled) > 1:
            rows.append(row)
        elif filled:
            lone[table.header[filled[0]]].append(f"{row[0].text} ({row[filled[0]].text.rstrip('.')})")
    notes = [f"Only in {name}: {some(texts, _MOST_LONE_ROWS)}." for name, texts in lone.items()]
    return Table(table.title, table.header, rows, " ".join([table.note, *notes]).strip(), whole=True)


def _caveats(report: Report) -> Iterator[str]:
    yield from map(str, gaps(report))
    if report.interrupted:
        yield "The run was interrupted."
    if report.target.simulated:
        yield SIMULATED
    if report.load and report.load.generator.saturated:
        yield "The load generator was saturated, so the latencies are partly its own."


def _gaps(before: Report, after: Report) -> list[str]:
    """Why the lack of a regression proves nothing."""
    found = []
    for name, report in (("later", after), ("earlier", before)):
        found += [f"the {name} run was interrupted."] * report.interrupted
        found += [f"the {name} run is incomplete. {gap}" for gap in gaps(report)]
    return found + list(unlike_work(before, after))


def _subjects(report: Report) -> set[str]:
    sections = [name for name, section in (("load", report.load), ("stages", report.stages)) if section]
    return {*rule_verdicts(report), *fault_verdicts(report), *sections}


def _unjudged(before: Report, after: Report) -> list[str]:
    notes = []
    if before.target.model != after.target.model:
        notes.append(f"The model changed from {before.target.model} to {after.target.model}.")
    if missing := sorted(_subjects(before) - _subjects(after)):
        notes.append(f"Not in the later run, so not judged: {some(missing)}.")
    for section, measures in (("loads", load_measures), ("timed calls", stage_measures)):
        old = {one.name: one for one in measures(before)}
        if unlike := [one.name for one in measures(after) if one.name in old and not one.comparable(old[one.name])]:
            notes.append(f"The {section} differ, so these are not judged: {some(unlike)}.")
    return notes


def _names(reports: Sequence[Report], paths: Sequence[Path]) -> list[str]:
    """The first way of naming that tells them all apart."""
    wholes = [path.absolute() for path in paths]
    files = [(path.parent if path.name == "report.json" else path).name.removesuffix(".json") for path in wholes]
    # A loopback port says less than a file's name.
    targets = [report.target.name for report in reports]
    telling = not any(name.startswith(("127.", "localhost", "[::1]")) for name in targets)
    ways = (targets if telling else files, [report.target.model for report in reports], files, targets)
    numbered = [f"{position}: {name}" for position, name in enumerate(files, 1)]
    return next((names for names in ways if all(names) and len(set(names)) == len(names)), numbered)
