"""Text from users or endpoints, made safe for a terminal or a CI log."""

import re

_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#\[)", re.M)


def printable(text: str) -> str:
    """Control and direction characters become visible escapes. Line breaks stay."""
    text = "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", text)  # CI runners obey lines such as ::error::
