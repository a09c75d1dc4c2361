"""What a buyer chooses by: what each column is, what harm was found, and what evidence each area has."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from inferproof.report.areas import UNTESTED, Standing
from inferproof.report.digest import Digest
from inferproof.report.findings import anchor
from inferproof.report.harms import Harm, meaning
from inferproof.report.table import Cell, Table
from inferproof.report.untested import brief_reason
from inferproof.report.wording import ABSENT, counted, some
from inferproof.results.checks import CheckResult
from inferproof.vocabulary import Area, Verdict


class Column(NamedTuple):
    name: str
    digest: Digest
    page: Path  # its report.html, if that is still beside its report.json

    def link(self, folder: Path | None, suffix: str = ".html") -> str:
        """Relative, so that the folders can be published together."""
        page = self.page.with_suffix(suffix)
        return f"./{quote(os.path.relpath(page, folder))}" if folder and page.is_file() else ""


def harms(digest: Digest) -> dict[str, Cell]:
    """That nothing was found says little where little was tested, so each cell counts its evidence."""
    found = Counter((one.harm, one.finding.verdict) for one in digest.findings)
    broken = {one.result.id for one in digest.broken}
    rest = Counter((meaning(one).harm, one.verdict) for one in digest.report.checks or [] if one.id not in broken)
    cells = {}
    for harm in Harm if digest.report.checks else ():
        failed, warned, passed = found[harm, Verdict.FAIL], found[harm, Verdict.WARN], rest[harm, Verdict.PASS]
        untested = sum(rest[harm, verdict] for verdict in UNTESTED)
        evidence = f"{passed} passed" + f", {untested} untested" * bool(untested)
        if failed:
            cell = Cell(f"{failed} failed", "fail", note=f"{counted(warned, 'warning')}, " * bool(warned) + evidence)
        elif warned:
            cell = Cell(counted(warned, "warning"), "warn", note=evidence)
        else:
            cell = Cell("none found", note=evidence) if passed else Cell("not tested", "inconclusive")
        cells[harm.words] = cell
    return cells


def area_cell(standing: Standing) -> Cell:
    """With the reason, where the area is untested, or a third of it is and one reason explains most of that."""
    shares = standing.shares
    thin = 3 * shares["inconclusive"] >= sum(shares.values())
    main = not standing.tested or 2 * standing.reasons[standing.reason] > shares["inconclusive"]
    note = standing.detail + f": {brief_reason(standing.reason)}" * bool(thin and main and standing.reason)
    return Cell(standing.word, standing.tone, anchor("area", standing.area), note, tuple(shares.items()))


def rule_tables(columns: Sequence[Column], folder: Path | None) -> Iterator[tuple[Area, Table]]:
    """For each area, every rule with its evidence in each report. The broken ones come first."""
    header, links = ["Rule", *(column.name for column in columns)], [column.link(folder) for column in columns]
    for standings in zip(*(column.digest.areas for column in columns), strict=True):
        results = [{r.id: r for r in (*one.results, *(b.result for b in one.broken))} for one in standings]
        rules = {name: result for found in results for name, result in found.items()}
        broken = {name for found in results for name, result in found.items() if result.breaches}
        rows = [
            [
                Cell(name, note=rules[name].statement),
                *(_rule_cell(found.get(name), link) for found, link in zip(results, links, strict=True)),
            ]
            for name in sorted(rules, key=lambda name: (name not in broken, meaning(rules[name]).position))
        ]
        if any(one.results for one in standings):
            yield standings[0].area, Table(standings[0].title, header, rows, whole=True)


def _rule_cell(result: CheckResult | None, link: str) -> Cell:
    if result is None:
        return Cell(ABSENT, note="not in this run")
    if not result.finding:
        held = f"held in {counted(result.held, 'case')}" if result.verdict is Verdict.PASS else ""
        in_full = link and anchor("area", result.area) if result.reason else ""
        return Cell(result.verdict, result.verdict, in_full, held or brief_reason(result.reason or ""), page=link)
    routes = some(list(dict.fromkeys(one.route for one in result.breaches)), 4)
    note = f"in {result.broken:,} of {counted(result.broken + result.held, 'case')}, on {routes}"
    return Cell(result.verdict, result.verdict, link and anchor("finding", result.id), note, page=link)
