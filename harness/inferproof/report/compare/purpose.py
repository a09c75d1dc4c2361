"""Are these reports one endpoint at two times, or several endpoints?"""

import ipaddress
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from inferproof.results.report import Report

_PRIVATE_SUFFIXES = ("localhost", "local", "internal", "lan", "svc", "test")
_PASSING_WORDS = {
    *("before", "after", "old", "new", "base", "baseline", "candidate", "head", "main", "pr", "v"),
    *("dev", "staging", "prod", "production", "canary", "blue", "green"),
}


def is_before_and_after(reports: Sequence[Report]) -> tuple[bool, str]:
    """With the reason. In doubt it is, because a regression gate that silently stands down is the worse mistake."""
    if len(reports) != 2:
        return False, "there are more than two reports"
    first, second = (report.target for report in reports)
    if first.model and second.model and first.model != second.model:
        return False, "the models differ"
    if first.profile.get("name") and second.profile.get("name"):
        same = _lasting_words(first.name) == _lasting_words(second.name) or first.base_url == second.base_url
        return same, f"the profiles name {'the same endpoint' if same else 'different endpoints'}"
    domains = {_public_domain(target.base_url) for target in (first, second)}
    if len(domains - {None}) == 2:
        return False, "the domains differ"
    return True, "nothing shows them to be different endpoints"


def _lasting_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.lower())) - _PASSING_WORDS


def _public_domain(url: str) -> str | None:
    """The last two labels. Addresses, ports and private names change from one CI job to the next."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return None
    try:
        ipaddress.ip_address(host)
    except ValueError:
        labels = host.split(".")
        return ".".join(labels[-2:]) if len(labels) > 1 and labels[-1] not in _PRIVATE_SUFFIXES else None
    return None
