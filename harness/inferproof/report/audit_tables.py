"""How each recorded host stands."""

from inferproof.report.table import Cell, Table
from inferproof.results.audit import AuditResult


def host_table(audit: AuditResult) -> Table:
    rows = [
        [
            Cell(one.host.removeprefix("https://")),
            Cell(f"{one.calls:,}"),
            Cell(f"{one.failing_calls:,}", "fail" if one.failing_calls else ""),
            *(Cell(f"{count:,}") for count in (len(one.fail), len(one.warn), one.passed)),
        ]
        for one in audit.hosts
    ]
    skipped = "; ".join(f"{count:,} that {reason}" for reason, count in audit.skipped.items())
    header = ["Host", "Calls", "Failing", "Rules failed", "Warned", "Passed"]
    return Table("Recorded hosts", header, rows, skipped and f"Calls that were not judged: {skipped}.")
