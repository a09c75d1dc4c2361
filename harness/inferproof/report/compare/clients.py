"""The agent clients of several reports, so that what tells the reports apart stands out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from inferproof.report.client_tables import client_cell, client_name, shown_clients
from inferproof.report.digest import Digest
from inferproof.report.table import Cell, Table
from inferproof.report.untested import brief_reason
from inferproof.report.wording import ABSENT
from inferproof.results.clients import ClientResult
from inferproof.results.completeness import JUDGED

Clients = Mapping[str, ClientResult]  # one report's, by subject


def clients_table(digests: Sequence[Digest], names: Sequence[str]) -> Table:
    """A client's routes share a row where they fare alike."""
    columns = [{one.subject: one for one in shown_clients(digest.report)} for digest in digests]
    titles = [{one.result.id: one.title for one in digest.broken} for digest in digests]  # the worst first
    shared = _shared_causes(digests, columns)
    routes: defaultdict[tuple[str, tuple[Cell, ...]], list[str]] = defaultdict(list)
    for subject, one in {subject: one for column in columns for subject, one in column.items()}.items():
        cells = (_cell(column.get(subject), own, shared) for column, own in zip(columns, titles, strict=True))
        routes[client_name(one), tuple(cells)].append(one.route)
    rows = [[Cell(f"{name} on {', '.join(where)}"), *cells] for (name, cells), where in routes.items()]
    notes = ["A cell names the worst cause that is not shared."] * bool(shared)
    for rule, where in shared.items():
        whose = ", ".join(names[n] for n in where) + " (untested in the rest)" * (len(where) < len(names))
        notes.append(f"{rule} is shared by {whose}: {titles[where[0]].get(rule, '')}")
    return Table("Agent clients", ["Client", *names], rows, " ".join(notes), whole=True)


def _shared_causes(digests: Sequence[Digest], columns: Sequence[Clients]) -> dict[str, list[int]]:
    """The rules that break the same clients in every report that judged them, with the positions of those reports."""
    judged = [{one.id for one in digest.report.checks or [] if one.verdict in JUDGED} for digest in digests]
    shared = {}
    for rule in dict.fromkeys(rule for column in columns for one in column.values() for rule in one.rules):
        where = [n for n, rules in enumerate(judged) if rule in rules]
        hurt = [{subject for subject, one in columns[n].items() if rule in one.rules} for n in where]
        if len(where) > 1 and len(hurt[0]) > 1 and all(subjects == hurt[0] for subjects in hurt):
            shared[rule] = where
    return shared


def _cell(one: ClientResult | None, titles: Mapping[str, str], shared: Mapping[str, object]) -> Cell:
    if one is None:
        return Cell(ABSENT)
    cell, own = client_cell(one), [rule for rule in one.rules if rule not in shared or rule not in titles]
    if one.rules and not own:
        return cell._replace(tone="warn", note="shared cause only")
    if one.silent:  # otherwise the first is the one that raises an error
        own = [rule for rule in titles if rule in own]
    cause = titles.get(next(iter(own), "")) or brief_reason(one.reason or "")
    return cell._replace(text=cell.text + f", {len(one.rules)} causes" * (len(one.rules) > 1), note=cause)
