"""Looking for this run's files in the list, without letting the account's others into a report."""

import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.probe import Probe
from inferproof.rules.batch.files import file_list
from inferproof.rules.batch.jobs import body_of, listed_ids
from inferproof.rules.outcomes import declined
from inferproof.rules.rule import Broken

_PAGE = 100
_SMALLEST_PAGE = 20  # a list this long may have been cut without a word
_LAG_S = 1.0  # a list may be a moment behind


def list_files(probe: Probe, last: Exchange, upload: str, results: list[str]) -> None:
    """`last` is the completed batch, which names them."""
    own = _look(probe, last, {}, owed=[upload, *results])
    if upload in own:
        _look(probe, last, {"purpose": "batch"}, owed=[upload])
        _look(probe, last, {"purpose": "batch_output"}, barred=[upload])
    if len(own) > 1:
        _look(probe, last, {"limit": 1})
        _look(probe, last, {"after": own[0]}, owed=own[1:], barred=own[:1])


def list_after_deletion(probe: Probe, deletion: Exchange, file_id: str) -> None:
    if deletion.ok and probe.tally.score(file_list).held:
        _look(probe, deletion, {}, barred=[file_id])


def _look(
    probe: Probe, related: Exchange, query: dict[str, Any], owed: Sequence[str] = (), barred: Sequence[str] = ()
) -> list[str]:
    """Returns those of the named files that are listed, in the list's order."""
    query = {"limit": _PAGE} | query
    request = Request.get(f"/files?{urlencode(query)}")
    for pause_s in (0, _LAG_S):
        time.sleep(pause_s)
        page = probe.send(request)
        if page.status != 500 and not isinstance(body_of(page).get("data"), list):
            excuse = probe.unsupported if declined(page) else probe.inconclusive
            excuse(f"The endpoint gave no list of files (HTTP {page.status}).", file_list)
            return []
        ids = listed_ids(page)
        own = [name for name in ids if name in (*owed, *barred)]
        whole = not body_of(page).get("has_more", len(ids) >= _SMALLEST_PAGE) and len(ids) < _PAGE
        facts: dict[str, Any] = {"own": own, "size": len(ids), "limit": query["limit"]}
        facts |= {"owed": list(owed) if whole else [], "barred": list(barred)}
        if not isinstance(file_list.judge(page, **facts), Broken):
            break
    probe.judge(file_list, page, related, **facts)
    return own
