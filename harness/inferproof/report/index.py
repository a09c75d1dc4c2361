"""What the index of findings can be filtered by."""

from collections import Counter
from collections.abc import Sequence

from inferproof.report.areas import area_title
from inferproof.report.findings import BrokenRule, anchor


def facets(broken: BrokenRule) -> dict[str, list[str]]:
    return {
        "Harm": [broken.harm.words],
        "Area": list(map(area_title, broken.areas)),
        "Route": broken.all_routes,
        "Verdict": list(dict.fromkeys(one.label for one in broken.breaches)),
        "Client": list(broken.all_clients.values()),
    }


def filters(findings: Sequence[BrokenRule]) -> dict[str, list[tuple[str, str]]]:
    """For each facet, its options: the token that a matching finding carries, and the text with a count."""
    counts: dict[str, Counter[str]] = {}
    for broken in findings:
        for name, values in facets(broken).items():
            counts.setdefault(name, Counter()).update(values)
    return {
        name: [(anchor(name, value), f"{value} ({count})") for value, count in found.items()]
        for name, found in counts.items()
        if found
    }
