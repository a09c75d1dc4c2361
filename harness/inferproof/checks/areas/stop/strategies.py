"""Hypothesis strategies for stop sequences that hit a given text, or only just miss it."""

import re
from collections.abc import Callable
from itertools import pairwise

from hypothesis import strategies as st

from inferproof.api.route import Route

Stops = st.SearchStrategy[list[str]]
ABSENT = "\N{SECTION SIGN}"
DECOYS = [f"{ABSENT}1", f"END{ABSENT}", f"<{ABSENT}>", f"{ABSENT}{ABSENT}"]


def is_legal(stop: str, route: Route) -> bool:
    return bool(stop if route.takes_blank_stops else stop.strip()) and "\ufffd" not in stop


def common_stops(route: Route) -> list[str]:
    """Any prose has one of these, and the first within a few words."""
    return [stop for stop in (" ", "e", ".", "\n", "a", "o") if is_legal(stop, route)][:4]


def _found(pattern: str, text: str) -> list[str]:
    """Every match, overlapping ones too. Those that first occur past the start come first: they leave text to check."""
    matches = dict.fromkeys(match[1] for match in re.finditer(f"(?=({pattern}))", text, re.S))
    whole = [match for match in matches if "\ufffd" not in match]
    return [match for match in whole if text.find(match) >= 3] or whole


def _one(pattern: str) -> Callable[[str], list[list[str]]]:
    return lambda text: [[match] for match in _found(pattern, text)]


def _overlapping(text: str) -> list[list[str]]:
    """The first to start is not the first to end."""
    spans = [span for span in _found(r"\S{2,8} \S{2,8} \S{2}", text) if text.find(span[3:-2]) > text.find(span)]
    return [[span, span[3:-2]] for span in spans]


def _latest_first(text: str) -> list[list[str]]:
    words = sorted(_found(r"\b\w{3,12}\b", text), key=text.find)
    return [[later, earlier] for earlier, later in pairwise(words)]


def _in_one_word(text: str) -> list[list[str]]:
    """Both arrive with one token, and the list names the later one first."""
    return [[word[-2:], word[1:3]] for word in _found(r"\b\w{5,12}\b", text)]


def _false_start(text: str) -> list[list[str]]:
    """The stop's beginning also stands just before it, so a matcher that starts afresh after a miss skips it."""
    matches = re.finditer(r"(?=(.{1,6}?)(\1(?!\1).{2}))", text, re.S)
    first = [match for match in matches if text.find(match[2]) == match.start(2)]
    deep = [match for match in first if match[2].startswith(match[1] + match[1][0])]  # the miss is inside the match
    return [[match[2]] for match in deep or first]


HITS: dict[str, Callable[[str], list[list[str]]]] = {
    "across tokens": _one(r"\w{2,4} \w{2,4}"),
    "inside a token": _one(r"(?<=\w)\w{2,3}(?=\w)"),
    "a word with its space": _one(r" \w{2,12}\b"),
    "ends in a space": _one(r"\w{2,8} "),
    "long": _one(r"\b\w.{17,30}"),
    "line break": _one(r"\n\n|[^\n]\n[^\n]|\n"),
    "line break and text": _one(r"\n+\w"),
    "punctuation": _one(r"[^\w\s]{1,2}\s?\w?"),
    "wide characters": _one(r"[^\x00-\x7f]{1,3}"),
    "at the start": lambda text: [[text[:size]] for size in (2, 3, 6) if len(text) > size],
    "at the end": lambda text: [[text[-size:]] for size in (5, 8, 12) if len(text) > size],
    "overlapping": _overlapping,
    "latest first": _latest_first,
    "two in one token": _in_one_word,
    "false start": _false_start,
}


def _each(change: Callable[[str], str], pattern: str) -> Callable[[str], list[list[str]]]:
    return lambda text: [[change(match)] for match in _found(pattern, text)]


MISSES: dict[str, Callable[[str], list[list[str]]]] = {
    "held back at the end": lambda text: [[text[-size:] + ABSENT] for size in (2, 5, 9)],
    "held back midway": _each(lambda match: match + ABSENT, r"\w{2,8} \w{2,8}"),
    "a held line break": _each(lambda match: f"{match}User{ABSENT}", r"\n"),
    "its end alone": _each(lambda match: ABSENT + match, r" \w{3,8}"),
    "other letter case": _each(str.swapcase, r"[a-z]{4,8}"),
    "as a pattern": _each(lambda match: f"{match[0]}.{match[2:]}", r"[a-z]{4,8}"),
    "with spaces around": _each(lambda match: f" {match} ", r"(?<=\w)\w{2,3}(?=\w)"),
    "as a list in a string": _each(lambda match: f"{match},{ABSENT}|{match}", r"\w{3,8}"),
    "a broken pattern": lambda text: [["(["], ["*\\"]],
}


# Routes mostly share the engine's matcher. These kinds show where one has its own, or alters the stops on their way.
TELLING = {
    *("across tokens", "inside a token", "line break and text", "wide characters", "latest first", "false start"),
    *("a held line break", "other letter case", "with spaces around"),
}


def hitting(kind: str, route: Route, text: str) -> Stops | None:
    """Stops of this kind among decoys, at any place in the list. None if the text offers none."""
    candidates = [stops for stops in HITS[kind](text) if all(is_legal(stop, route) for stop in stops)]
    if not candidates:
        return None

    def among_decoys(stops: list[str], before: int, after: int) -> list[str]:
        room = 4 - len(stops)
        return [*DECOYS[: min(before, room)], *stops, *DECOYS[::-1][:after]][:4]

    return st.builds(among_decoys, st.sampled_from(candidates), st.integers(0, 3), st.integers(0, 1))


def missing(kind: str, route: Route, text: str) -> Stops | None:
    candidates = [stops for stops in MISSES[kind](text) if stops[0] not in text and is_legal(stops[0], route)]
    return st.sampled_from(candidates) if candidates else None
