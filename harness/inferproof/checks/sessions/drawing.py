"""The sessions that Hypothesis draws, and their requests."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from inferproof.api.exchange import Request
from inferproof.api.prompt import Feature, Forced, Format, Prompt, Tool
from inferproof.checks.filler import words
from inferproof.checks.modes import WHOLE
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import canaries_in, new_canary

_SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string"}},
    "required": ["word"],
    "additionalProperties": False,
}
KINDS: dict[str, dict[str, Any]] = {
    "story": {},
    "echo": {},
    "short": {"cap": 5},
    "stop": {"stops": ["e"]},
    "sampled": {"temperature": 1},
    "logprobs": {"logprobs": 3},
    "tool": {"tools": [Tool("note", _SCHEMA)], "tool_choice": Forced("note"), "cap": 40},
    "json": {"format": Format(_SCHEMA)},
    "choices": {"n": 2},
}
_SUBJECTS = (
    *("a lighthouse keeper", "the last train north", "an honest thief", "two rival bakers", "a flooded library"),
    *("my grandmother's radio", "the moon's far side", "a chess match", "one very old whale", "a desert wedding"),
    *("the first snow", "a robot gardener", "three lost sailors", "an empty theatre", "a border village"),
    *("the king's cook", "a night nurse", "an unsent letter", "the salt trade", "a mountain rescue"),
)
_SUBJECT = re.compile("|".join(_SUBJECTS))
_SHORT_WORDS, _MEDIUM_WORDS = 0, 80
_WAITS = (0, 0, 0, None, None, 0.25, 1)


@dataclass(frozen=True)
class Planned:
    """One call."""

    kind: str = "story"
    route: int = 0
    wait: float | None = 0  # after the start of the call before, in plain calls' durations; None: after its end
    stream: bool = False
    leave_after: int | None = None  # events
    size: int = 0  # short, medium, large
    prefix: str = "own"  # or "shared" with the others, or "nearly": but for one word in the middle
    twin: bool = False  # of the kind, route and size of the call before
    retry: bool = False  # the request of the call before
    other_tenant: bool = False


# Every run begins with this, so that even the shortest has a cancel, a retry, a mixed batch and a call after them.
OPENING = (
    Planned(stream=True, leave_after=2, prefix="shared"),
    Planned(wait=None, retry=True),
    Planned("echo", stream=True, prefix="shared"),
    Planned("short", wait=None),
    Planned(wait=None),
)


def sessions(routes: int, most_calls: int, *, large: bool, tenants: bool) -> st.SearchStrategy[list[Planned]]:
    call = st.builds(
        Planned,
        kind=st.sampled_from(list(KINDS)),
        route=st.integers(0, routes - 1),
        wait=st.sampled_from(_WAITS),
        stream=st.booleans(),
        leave_after=st.sampled_from([None, None, None, None, 1, 3]),
        size=st.sampled_from([0, 0, 0, 1, 1, 2] if large else [0, 0, 0, 1]),
        prefix=st.sampled_from(["own", "shared", "nearly"]),
        twin=st.sampled_from([False, False, True]),
        retry=st.sampled_from([False] * 5 + [True]),
        other_tenant=st.booleans() if tenants else st.just(False),
    )
    return st.lists(call, min_size=1, max_size=most_calls)


@dataclass(frozen=True)
class Session:
    requests: tuple[Request, ...]
    waits_ms: tuple[int | None, ...]

    def renewed(self) -> "Session":
        """The same calls in other words, which no cache knows and which have other near ties."""
        texts = [request.body.decode() for request in self.requests]
        fresh = {old: new_canary() for text in texts for old in canaries_in(text)}
        subjects = dict(zip(_SUBJECTS, random.sample(_SUBJECTS, len(_SUBJECTS)), strict=True))
        for old, new in fresh.items():
            texts = [text.replace(old, new) for text in texts]
        bodies = [_SUBJECT.sub(lambda found: subjects[found[0]], text).encode() for text in texts]
        requests = (replace(request, body=body) for request, body in zip(self.requests, bodies, strict=True))
        return replace(self, requests=tuple(requests))


def with_twins(plan: Sequence[Planned]) -> list[Planned]:
    """State is most often shared by calls of one kind, which independent draws seldom bring together."""
    calls = [replace(plan[0], twin=False, retry=False)]
    for call in plan[1:]:
        own = replace(calls[-1], wait=call.wait, leave_after=call.leave_after, retry=call.retry, twin=False)
        calls.append(own if call.twin or call.retry else call)
    return calls


def build(plan: Sequence[Planned], probes: Sequence[Probe], large_words: int, refused: set[tuple[str, int]]) -> Session:
    """`refused` holds the kinds that a route does not serve even alone."""
    shared, requests = new_canary(), list[Request]()
    for at, call in enumerate(with_twins(plan)):
        probe = probes[call.route]
        if call.retry and requests:
            requests.append(replace(requests[-1], leave_after_events=None))
            continue
        options: dict[str, Any] = {"cap": 16} | KINDS[call.kind]
        needs = Prompt(**options).features
        if (call.kind, call.route) in refused or not probe.has(*needs):
            options = {"cap": 16}
        count = (_SHORT_WORDS, _MEDIUM_WORDS, large_words)[call.size]
        opening = new_canary() if call.prefix == "own" else shared
        middle = new_canary() if call.prefix == "nearly" else ""
        task = f"Write a long story about {_SUBJECTS[at]}."
        if call.kind == "echo":
            task = f"Repeat this word exactly: {middle or new_canary()}"
            if middle:  # a cache key that overlooks the middle then brings another call's word
                middle, task = f"{task}\n", ""
        elif Feature.TOOLS in needs or Feature.JSON_SCHEMA in needs:
            task = f"Give one word for {_SUBJECTS[at]}."
        text = " ".join(filter(None, [f"File {opening}.", words(count // 2), middle, words(count // 2), task]))
        streams = (call.stream or bool(call.leave_after)) and probe.capabilities.streams
        mode = replace(probe.fullest_mode if streams else WHOLE, n=options.pop("n", 1))
        cap = probe.room_for(options.pop("cap"))
        request = probe.build(text, mode, cap=cap, key="other-tenant" if call.other_tenant else "main", **options)
        requests.append(replace(request, leave_after_events=call.leave_after if streams else None))
    pace_ms = min(probes[0].capabilities.baseline.ended_s, 2) * 1000
    return Session(tuple(requests), tuple(None if call.wait is None else round(call.wait * pace_ms) for call in plan))
