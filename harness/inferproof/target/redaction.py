"""Keeping keys out of everything that is shown or stored, in whatever form an endpoint echoes them."""

import base64
import html
import json
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from inferproof.target.compression import COMPRESSED, compress, decompress

Span = tuple[int, int]

_SHORTEST = 4  # anything shorter is a placeholder, and masking it would shred the text
# How much of a secret is masked when the rest was cut off. Plain words in a secret also occur in honest text.
_RANDOM_PIECE, _END_PIECE, _ANY_PIECE, _HEX_PIECE = 8, 10, 12, 16
_GRAM = 4
_STRIDE = _RANDOM_PIECE - _GRAM + 1  # so every piece holds a gram that starts at a multiple of this
_LOOKS_RANDOM = re.compile(r"\d|[a-z][A-Z]")
_ADDRESS_OR_WORDS = re.compile(r"[: ]|\d\.|\.\d")
_ELLIPSIS = re.compile(r"\.{2,}|…|\*{2,}")
_ESCAPE = re.compile(r"""\\{1,8}u([0-9a-f]{4})|%(?:25)*([0-9a-f]{2})|\\{1,8}(["'/])|&#?\w{2,7};""", re.I)
_JSON_STRING = re.compile(r'"(\w{1,40})": ?"((?:[^"\\]|\\.)*+)"')
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # str.lower() can change the length
# Headers and cookies often hold these. So do our requests, which must still work when they are sent again.
_NO_SECRETS = ("true", "false", "null", "application/json")
_OUR_OWN_WORDS = {
    *("id", "area", "level", "verdict", "basis", "stage", "ending", "tolerance"),
    *("required", "narrowed", "fail_on", "link", "setup", "cause", "ended_by"),
}


class Redactor:
    """Masks with as many stars as it hides, so that offsets into recorded bytes stay true."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._short: list[re.Pattern[str]] = []
        self._long: list[str] = []  # these, the pieces and their grams are in lower case
        self._pieces: set[str] = set()
        self._grams: set[str] = set()

    def add(self, secret: str) -> None:
        if len(secret) < _SHORTEST or secret in _NO_SECRETS or secret in self._known:
            return
        if len(secret) < _RANDOM_PIECE:
            self._short.append(re.compile(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"))
        pieces = {piece.translate(_LOWER_CASE) for piece in _pieces(secret) if len(piece) >= _RANDOM_PIECE}
        self._pieces |= pieces
        self._grams |= {gram for piece in pieces for gram in _windows(piece, _GRAM)}
        if len(secret) >= _ANY_PIECE:
            self._long.append(secret.translate(_LOWER_CASE))
        self._known.add(secret)

    def text(self, text: str) -> str:
        spans = {*self._spans(text), *self._spans_across_events(text)} if self._known else ()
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
            if value.keys() == {"text", "encoding"} and value["encoding"] == COMPRESSED:
                return value | {"text": self._compressed(str(value["text"]))}
            ours = _OUR_OWN_WORDS | ({"key"} if "method" in value else set())  # a request says which key it used
            return {
                self._name(name): item if name in ours and _is_plain_name(item) else self.data(item)
                for name, item in value.items()
            }
        return value

    def _compressed(self, text: str) -> str:
        if (data := decompress(text)) is None:
            return self.text(text)
        return compress(self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape"))

    def _name(self, name: Any) -> Any:
        """An endpoint chooses some names, such as those of its stages."""
        return self.text(name) if isinstance(name, str) and not re.fullmatch(r"[a-z_]+(_?p\d\d\w*)?", name) else name

    def _spans_across_events(self, text: str) -> Iterator[Span]:
        """A stream spreads its text over the same field of many events."""
        fields: defaultdict[str, list[Span]] = defaultdict(list)
        for match in _JSON_STRING.finditer(text):
            fields[match[1]].append(match.span(2))
        for parts in (parts for parts in fields.values() if len(parts) > 1):
            if found := list(self._spans("".join(text[start:end] for start, end in parts))):
                origins = [at for part in parts for at in range(*part)]
                yield from ((at, at + 1) for start, end in found for at in origins[start:end])

    def _spans(self, text: str) -> Iterator[Span]:
        """As the text stands, and with its JSON, URL and HTML escapes undone."""
        yield from self._literal_spans(text)
        plain = _ESCAPE.sub(_unescaped, text)
        if plain != text and (found := list(self._literal_spans(plain))):
            origins: list[int] = []
            position = 0
            for match in _ESCAPE.finditer(text):
                origins += [*range(position, match.start()), *[match.start()] * len(_unescaped(match))]
                position = match.end()
            origins += range(position, len(text) + 1)
            yield from ((origins[start], origins[end]) for start, end in found)

    def _literal_spans(self, text: str) -> Iterator[Span]:
        for pattern in self._short:
            yield from (match.span() for match in pattern.finditer(text))
        text = text.translate(_LOWER_CASE)
        for at in range(0, len(text), _STRIDE):
            if text[at : at + _GRAM] in self._grams:
                for start in range(max(at - _STRIDE + 1, 0), at + 1):
                    ends = range(start + _RANDOM_PIECE, min(start + _HEX_PIECE, len(text)) + 1)
                    yield from ((start, end) for end in ends if text[start:end] in self._pieces)
        for gap in _ELLIPSIS.finditer(text):  # as in sk-ab...wxyz
            for secret in self._long:
                for size in range(_SHORTEST, _ANY_PIECE):
                    if text.endswith(secret[:size], 0, gap.start()):
                        yield gap.start() - size, gap.start()
                    if text.startswith(secret[-size:], gap.end()):
                        yield gap.end(), gap.end() + size


def _pieces(secret: str) -> Iterator[str]:
    for spelling in (secret, json.dumps(secret)[1:-1]):
        yield from _windows(spelling, _ANY_PIECE)
    small = [secret[:_END_PIECE], secret[-_END_PIECE:], *filter(_LOOKS_RANDOM.search, _windows(secret, _RANDOM_PIECE))]
    yield from (piece for piece in small if not _ADDRESS_OR_WORDS.search(piece))
    data = secret.encode(errors="replace")
    yield from _windows(data.hex(), _HEX_PIECE)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield from _windows(encode(data).decode(), _ANY_PIECE)
        # Inside a longer text it starts at any of three offsets, and shares its outer characters with its neighbours.
        for offset, shared in enumerate((0, 2, 3)):
            encoded = encode(bytes(offset) + data).decode()
            yield from _windows(encoded[shared : (offset + len(data)) * 4 // 3], _ANY_PIECE)


def _windows(text: str, size: int) -> list[str]:
    """A shorter text is its own only window."""
    return [text[start : start + size] for start in range(max(len(text) - size, 0) + 1)]


def _unescaped(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else match[3] or html.unescape(match[0])


def _is_plain_name(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain_name, value))
    return isinstance(value, str) and re.fullmatch(r"[a-z.+-]+|MUST|SHOULD", value) is not None
