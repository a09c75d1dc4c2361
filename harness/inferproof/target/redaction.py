"""Keeping keys out of everything that is shown or stored."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

_SHORTEST = 4  # anything shorter is a placeholder, and masking it would shred the text
_FRAGMENT = 12  # this much of a long secret is masked even when the rest was cut off
# Headers and cookies often hold these. So do our requests, which must still work when they are sent again.
_NO_SECRETS = ("true", "false", "null", "application/json")
_OUR_OWN_WORDS = {
    *("id", "area", "level", "verdict", "basis", "stage", "ending", "key", "tolerance"),
    *("required", "narrowed", "fail_on", "link", "setup", "cause", "ended_by"),
}


class Redactor:
    """Masks with as many stars as it hides, so that offsets into recorded bytes stay true."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def add(self, secret: str) -> None:
        if len(secret) >= _SHORTEST and secret not in _NO_SECRETS:
            self._secrets |= {secret, quote(secret, safe=""), json.dumps(secret)[1:-1], secret.replace("/", "\\/")}

    def text(self, text: str) -> str:
        spans = {span for secret in tuple(self._secrets) for span in _spans(secret, text)}
        if not spans:
            return text
        characters = list(text)
        for start, end in spans:
            characters[start:end] = "*" * (end - start)
        return "".join(characters)

    def data(self, value: Any) -> Any:
        """A copy of JSON data with every string masked."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        if isinstance(value, dict):
            return {
                name: item if name in _OUR_OWN_WORDS and _is_plain_name(item) else self.data(item)
                for name, item in value.items()
            }
        return value


def _is_plain_name(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain_name, value))
    return isinstance(value, str) and re.fullmatch(r"[a-z.+-]+|MUST|SHOULD", value) is not None


def _spans(secret: str, text: str) -> Iterator[tuple[int, int]]:
    if len(secret) < _FRAGMENT:
        edge = "" if len(secret) >= 8 else "[A-Za-z0-9]"
        pattern = f"(?<!{edge}){re.escape(secret)}(?!{edge})" if edge else re.escape(secret)
        yield from (match.span() for match in re.finditer(pattern, text))
        return
    for offset in range(len(secret) - _FRAGMENT + 1):
        fragment = secret[offset : offset + _FRAGMENT]
        start = text.find(fragment)
        while start >= 0:
            yield start, start + _FRAGMENT
            start = text.find(fragment, start + 1)
