"""Reports are sent to others, so the user's own prompts, and whatever the endpoint said to them, stay out."""

import re

from inferproof.results.checks import CheckResult
from inferproof.results.load import LoadResult

_QUOTATION = re.compile(r"""(\bb)?['"{\[].*|(?<=: ).*""", re.S)  # from where a rule begins to quote the endpoint
_NOTE = "Your prompts and the replies to them are left out. To see a finding's evidence, add --prompts-in-report yes."


def without_prompts(load: LoadResult) -> LoadResult:
    failures = [one.model_copy(update={"example": _unquoted(one.example)}) for one in load.failures]
    notes = [*load.notes, _NOTE] if failures or load.findings else load.notes
    return load.model_copy(update={"failures": failures, "checks": list(map(_bare, load.checks)), "notes": notes})


def _bare(result: CheckResult) -> CheckResult:
    breaches = [
        one.model_copy(
            update={"expected": _unquoted(one.expected), "got": _unquoted(one.got)}
            | {"curl": [], "exchanges": [], "facts": {}}
        )
        for one in result.breaches
    ]
    return result.model_copy(update={"breaches": breaches, "reason": result.reason and _unquoted(result.reason)})


def _unquoted(text: str) -> str:
    return _QUOTATION.sub("(withheld)", text, count=1)
