"""Tables with a column for each report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

from inferproof.report.compare.changes import Judged, fault_verdicts, rule_verdicts
from inferproof.report.compare.choice import area_cell, harms
from inferproof.report.compare.clients import clients_table
from inferproof.report.compare.identity import likeness
from inferproof.report.compare.measures import load_measures, stage_measures
from inferproof.report.digest import Digest
from inferproof.report.load_tables import text_price
from inferproof.report.table import Cell, Table
from inferproof.report.wording import ABSENT, measure, number
from inferproof.vocabulary import Verdict
from inferproof.wire.timing import stage_order

Cells = Mapping[str, str | Cell]
_EVIDENCE = (
    "An untested rule is no pass: an endpoint that gave less evidence had less chance to fail. "
    "A sound endpoint may give an optional rule nothing to judge, so an area can be kept without it. "
    "Each report gives the reasons in full."
)
_LEVELS = "A failure breaks a MUST. A warning breaks a SHOULD, or is a known dialect. Passed and untested count rules."
_BROKEN = (Verdict.FAIL, Verdict.WARN)
_LIKENESS_TONES = {"same": "pass", "differs": "warn", "cannot tell": "inconclusive"}


def side_by_side(digests: Sequence[Digest], names: Sequence[str]) -> dict[str, Table]:
    def table(title: str, corner: str, column: Callable[[Digest], Cells], note: str = "") -> Table:
        return _table(title, [corner, *names], [column(digest) for digest in digests], note)

    rules, faults = ([of(digest.report) for digest in digests] for of in (rule_verdicts, fault_verdicts))
    workloads = {load.asked or load.workload for digest in digests if (load := digest.report.load)}
    unlike = "The loads differ, so these figures are not like for like." if len(workloads) > 1 else ""
    joined = "Stages that cannot be told apart from outside are joined by +."
    tables = {
        "harms": table("Findings by harm", "Harm", harms, _LEVELS),
        "areas": table("Conformance", "Area", _areas, _EVIDENCE),
        "clients": clients_table(digests, names),
        "identity": Table("Same model?", ["Runs", "Verdict", "Evidence"], _likenesses(digests, names)),
        "load": table("Under load", "", _load, unlike),
        "stages": _table("One call", ["", *names], _stages(digests), joined),
        "tokens": table("Tokens in the same text", "Text", _tokens),
        "prices": table("Price of a million characters of input", "Text", _prices),
        "rules": _table("Rules that any of them breaks", ["Rule", *names], _broken(rules)),
        "faults": _table("Faults that any of them mishandles", ["Scenario", *names], _broken(faults)),
        "runs": table("The runs", "", _run),
    }
    return {name: table for name, table in tables.items() if table}


def _table(title: str, header: Sequence[str], columns: Sequence[Cells], note: str = "") -> Table:
    subjects = dict.fromkeys(subject for column in columns for subject in column)
    rows = ([subject, *(column.get(subject, ABSENT) for column in columns)] for subject in subjects)
    return Table(title, header, rows, note, whole=True)


def _run(digest: Digest) -> Cells:
    load = digest.report.load
    facts = digest.facts | {"Load": load.workload if load else "", "Caveat": digest.caveat or ""}
    return {name: text for name, text in facts.items() if text}


def _areas(digest: Digest) -> Cells:
    column: dict[str, str | Cell] = {one.title: area_cell(one) for one in digest.areas if one.results}
    if digest.report.faults:
        column["Under faults"] = digest.fault_summary.rstrip(".")
    return column


def _likenesses(digests: Sequence[Digest], names: Sequence[str]) -> Iterator[list[str | Cell]]:
    prints = {name: digest.report.fingerprint for name, digest in zip(names, digests, strict=True)}
    for one, other in combinations(prints, 2) if any(prints.values()) else ():
        verdict, detail = likeness(prints[one], prints[other])
        yield [f"{one}, {other}", Cell(verdict, _LIKENESS_TONES[verdict]), detail]


def _load(digest: Digest) -> Cells:
    column = {one.name: str(one) for one in load_measures(digest.report)}
    for cost in digest.report.load.cost if digest.report.load else []:
        column[f"Cost by {cost.basis}, a million out"] = measure(cost.per_million_output_tokens, cost.currency)
    return column


def _stages(digests: Sequence[Digest]) -> list[Cells]:
    """Endpoints divide a call differently, so the rows are put in the call's order."""
    columns = [dict(_call(digest)) for digest in digests]
    stages = sorted({stage.name for digest in digests for stage in digest.report.stages or []}, key=stage_order)
    order = [*dict.fromkeys(name for column in columns for name in column if name not in stages), *stages]
    return [{name: column.get(name, ABSENT) for name in order} for column in columns]


def _call(digest: Digest) -> Iterator[tuple[str, str]]:
    if latency := digest.report.latency:
        yield "Tokens in, out", f"{latency.call.prompt_tokens:,}, {latency.call.output_tokens:,}"
    yield from ((one.name, str(one)) for one in stage_measures(digest.report))


def _tokens(digest: Digest) -> Cells:
    return {text.name: number(text.tokens) for text in digest.report.texts}


def _prices(digest: Digest) -> Cells:
    prices = {text.name: text_price(digest.report, text) for text in digest.report.texts}
    return {name: price for name, price in prices.items() if price != ABSENT}


def _broken(verdicts: Sequence[Mapping[str, Judged]]) -> list[Cells]:
    """Failures first."""
    names = dict.fromkeys(
        name for verdict in _BROKEN for judged in verdicts for name in sorted(judged) if judged[name].verdict is verdict
    )
    return [
        {name: Cell(judged[name].verdict, judged[name].verdict) if name in judged else ABSENT for name in names}
        for judged in verdicts
    ]
