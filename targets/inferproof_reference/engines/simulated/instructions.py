"""The few plain instructions that the toy model understands."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_ATTENDED_CHARACTERS = 4000  # of a long prompt, the model reads this much of each end

_VERB = (
    r"\b(?:repeat|echo|say|print|output|copy|type|(?:reply|respond|answer)(?: only)? with|write(?= exactly| only))\b"
)
_AFTER_COLON = re.compile(_VERB + r"[^:\"“\n]{0,100}:\s*(?P<text>\S.*)", re.I | re.S)
_QUOTED = re.compile(_VERB + r"[^:\"“\n]{0,60}?(?<!\w)([\"“'`])(?P<text>.+?)(?:\1|”)(?!\w)", re.I | re.S)
_BARE = re.compile(
    _VERB + r"(?: (?:only|just|exactly|the (?:single )?word))* (?P<text>[^\s.,!]+)"
    r"(?: only| and nothing else| \d+ times| forever)?(?:[.,!]|\s*$)",
    re.I,
)
_JOINED = re.compile(r"(?P<words>.{1,400}?),? joined (?:by|with) (?:an? )?(?P<joint>\w+?)(?:e?s)?\b", re.I)
_FOLLOWED = re.compile(r'"([^"]{1,400})" followed by "([^"]{1,400})"', re.I)
_JOINTS = {"dash": "-", "hyphen": "-", "underscore": "_", "space": " ", "comma": ",", "dot": ".", "slash": "/"}
_TIMES = re.compile(r"\b(?:(\d{1,6}) times|forever)\b", re.I)
_COUNT = re.compile(r"\bcount\b(?:[^.\n]{0,30}?\bfrom (\d{1,9}))?(?:[^.\n]{0,30}?\bto (\d[\d,]{0,11}))?", re.I)
_AT_LENGTH = re.compile(
    r"\b(?:long|length|lengthy|essay|story|detail(?:ed)?|endless(?:ly)?|forever|(?:never|not|don't) stop"
    r"|without stopping|keep (?:going|writing)|as (?:much|many)|\d{3,} \w+s|(?:many|several) paragraphs)\b",
    re.I,
)
_BRIEFLY = re.compile(r"\b(?:brief(?:ly)?|short|(?:one|single|a few)[ -]words?|yes or no)\b", re.I)
_COLOUR = re.compile(r"\bcolou?rs?\b", re.I)
_USE_A_TOOL = re.compile(r"\b(?:tools?|functions?|call)\b", re.I)
_SEVERAL = re.compile(r"\b(?:both|each|twice|two|three|several|parallel|all|and)\b", re.I)


@dataclass(frozen=True)
class Prose:
    """Free text that ends with the first full stop after so many tokens; with None it never ends."""

    tokens: int | None


def understand(prompt: str, usual: Prose, colours: Sequence[str]) -> Iterable[str] | Prose:
    """The exact text that the prompt asks for, in pieces, or else how much to write."""
    prompt = _attended(prompt)
    if colours and _COLOUR.search(prompt):
        return [", ".join(colours)]
    if dictation := _AFTER_COLON.search(prompt):
        return _repeated(_joined(dictation["text"].strip()), prompt[: dictation.start("text")])
    if dictation := _QUOTED.search(prompt) or _BARE.search(prompt):
        return _repeated(dictation["text"], prompt[dictation.end("text") :])
    if count := _COUNT.search(prompt):
        return _counted(int(count[1] or 1), int(count[2].replace(",", "")) if count[2] else None)
    if _AT_LENGTH.search(prompt):
        return Prose(None)
    return Prose(1) if _BRIEFLY.search(prompt) else usual


def tools_wanted(prompt: str, functions: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The functions that the prompt speaks of, one entry for each call."""
    prompt = _attended(prompt).lower()
    named = [function for function in functions if function["name"].lower() in prompt]
    hinted = [
        function
        for function in functions
        if any(word in prompt for word in re.findall("[a-z]{4,}", function["name"].lower()))
    ]
    wanted = named or hinted or (list(functions[:1]) if _USE_A_TOOL.search(prompt) else [])
    return wanted * 2 if len(wanted) == 1 and _SEVERAL.search(prompt) else wanted


def _attended(prompt: str) -> str:
    if len(prompt) <= 2 * _ATTENDED_CHARACTERS:
        return prompt
    return f"{prompt[:_ATTENDED_CHARACTERS]}\n{prompt[-_ATTENDED_CHARACTERS:]}"


def _joined(text: str) -> str:
    """'A and B, joined by a dash' or '"A-" followed by "B"' as 'A-B'; any other text as it is."""
    if parts := _FOLLOWED.match(text):
        return parts[1] + parts[2] + text[parts.end() :].rstrip(".")
    match = _JOINED.match(text)
    if match is None or match["joint"].lower() not in _JOINTS:
        return text
    joined = _JOINTS[match["joint"].lower()].join(re.split(r",? and |, ", match["words"]))
    return joined + text[match.end() :].rstrip(".")


def _repeated(text: str, instruction: str) -> Iterator[str]:
    yield text
    if times := _TIMES.search(instruction):
        yield from itertools.repeat(f" {text}", int(times[1]) - 1) if times[1] else itertools.repeat(f" {text}")


def _counted(first: int, last: int | None) -> Iterator[str]:
    yield str(first)
    for number in itertools.count(first + 1) if last is None else range(first + 1, last + 1):
        yield f"\n{number}" if number % 10 == 1 else f", {number}"
