"""The client verdicts, in words."""

from collections import defaultdict

from inferproof.report.findings import anchor
from inferproof.report.harms import meaning
from inferproof.report.table import Cell, Table
from inferproof.report.wording import clipped, some
from inferproof.results.clients import ClientResult
from inferproof.results.report import Report

_TONES = {"works": "pass", "breaks": "fail", "unknown": "inconclusive"}


def shown_clients(report: Report) -> list[ClientResult]:
    return [one for one in report.clients if not one.left_out]


def client_name(one: ClientResult) -> str:
    """Without its version."""
    return one.name.rpartition(" ")[0] or one.id


def client_cell(one: ClientResult) -> Cell:
    return Cell(one.verdict + " silently" * one.silent, _TONES[one.verdict])


def client_cause(one: ClientResult) -> str:
    return f"{some(one.rules)}. {one.reason}" if one.rules else one.reason or ""


def client_tiles(report: Report) -> dict[str, dict[Cell, list[str]]]:
    """For each client, its verdicts with their routes."""
    tiles: defaultdict[str, dict[Cell, list[str]]] = defaultdict(dict)
    for one in shown_clients(report):
        tiles[client_name(one)].setdefault(client_cell(one), []).append(one.route)
    return tiles


def client_table(report: Report, width: int = 400) -> Table:
    """A client's routes share a row where they fare alike."""
    routes: defaultdict[tuple[str, Cell, str], list[str]] = defaultdict(list)
    broken = {result.id: meaning(result).sentence for result in report.checks or [] if result.breaches}
    for one in shown_clients(report):
        name = (one.name or one.id) + " (required)" * one.required
        link = next((anchor("finding", rule) for rule in one.rules if rule in broken), "")
        sentence = broken.get(next(iter(one.rules), ""))  # the finding has what was expected and what came
        cause = f"{some(one.rules)}. {sentence}" if sentence else client_cause(one)
        routes[name, client_cell(one)._replace(anchor=link), clipped(cause, width)].append(one.route)
    rows = [(name, ", ".join(names), cell, cause) for (name, cell, cause), names in routes.items()]
    return Table("Agent clients", ["Client", "Route", "Verdict", "Why"], rows)
