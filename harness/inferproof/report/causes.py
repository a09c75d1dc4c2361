"""Telling that two results have one cause."""

import re

_QUOTED_ERROR = re.compile(r"HTTP ([45]\d\d): (.+)", re.S)
_REMARK = re.compile(r" \(\d+ times, .*|\)\.( .*)?$", re.S)  # what a rule or a reason adds after the quotation
_FEWEST_WORDS = 4  # "Internal Server Error" says nothing of its cause
_GENERIC = re.compile(r"internal server error|internal error|bad request|server had an error|invalid request\W*$", re.I)


def quoted_error(text: str) -> str | None:
    """The server's own error in a finding or a reason, if it is particular enough to stand for a cause."""
    if not (found := _QUOTED_ERROR.search(text)):
        return None
    message = re.sub(r"\d+", "N", _REMARK.sub("", found[2])).rstrip(". ")
    return None if len(message.split()) < _FEWEST_WORDS or _GENERIC.search(message) else f"{found[1]} {message}"
