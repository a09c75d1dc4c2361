"""Conversations of every form, and whether all of each reaches the model."""

import json
from dataclasses import replace
from functools import partial
from typing import cast

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Feature, Role, Turn, assistant, system, turn, user
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.packing import added_tokens, read_everywhere
from inferproof.checks.probe import Probe
from inferproof.rules.outcomes import declined
from inferproof.rules.sampling.prompts import same_prompt, suffix, whole_prompt

# A turn is its role and the names of the places in it. With several, its content is a list of parts.
_Turn = tuple[str, ...]
_USER, _ASSISTANT = ("user",), ("assistant",)
_NO_COUNT = "Replies carry no count of prompt tokens that grows with the prompt."


def _in_parts(role: str) -> _Turn:
    return role, *(f"the {which} part of a message from the {role}" for which in ("first", "second"))


_ALL_IN_PARTS = [_in_parts("system"), _in_parts("user"), _in_parts("assistant"), _USER]
# Those that a route's own translation is the likeliest to get wrong come first.
_FORMS: list[list[_Turn]] = [
    [("system", "the first system message"), ("system", "the second system message"), _USER],
    [("system", "a system message"), ("user", "the first of many turns"), *[_ASSISTANT, _USER] * 12],
    [("developer", "a developer message"), ("user", "the first of two user messages in a row"), _USER],
    [("user", "an earlier user message"), ("assistant", "an earlier answer"), _USER],
    [_USER, _ASSISTANT, ("system", "a late system message"), _USER],
    [_USER, ("assistant", "an answer to continue")],
]


def _written(probe: Probe, form: list[_Turn], texts: dict[str, str]) -> Request:
    turns = [
        turn(cast(Role, role), *([f"{texts[place]}." for place in places] or [f"Note {position}."]))
        for position, (role, *places) in enumerate(form)
    ]
    return probe.build(turns, cap=1, greedy=False)


@check([whole_prompt], each_route=True)
def conversations_as_counted(probe: Probe) -> None:
    """Add words to each place in conversations of every form, and watch the token count."""

    def is_served(form: list[_Turn]) -> bool:
        places = [place for _, *of_turn in form for place in of_turn]
        return read_everywhere(probe, whole_prompt, places, partial(_written, probe, form)).accepted

    if not probe.shared(added_tokens):
        raise Inconclusive(_NO_COUNT)
    for form in _FORMS if probe.deep else _FORMS[:2]:
        is_served(form)
    if not is_served(_ALL_IN_PARTS):
        is_served([_in_parts("user")])
    raise Inconclusive(_NO_COUNT)


@check([suffix])
def legacy_suffix(probe: Probe) -> None:
    """Lengthen the `suffix` of a legacy prompt, and watch the token count."""
    code = probe.build("def add(a, b):", cap=1, greedy=False)
    sent = read_everywhere(probe, suffix, ["suffix"], lambda texts: code.with_fields(**texts))
    raise Unsupported(f"`suffix` is refused ({sent.summary()}).") if declined(sent) else Inconclusive(_NO_COUNT)


@check([same_prompt], each_route=True)
def respelt_prompts(probe: Probe) -> None:
    """Write one prompt in several ways, and watch the token count."""

    def count(messages: str | list[Turn], mode: Mode = WHOLE) -> Exchange:
        return probe.ask(messages, mode, cap=1, greedy=False)

    text = 'Is "naïve café" 日本語, русский or 🙂/🌍?\n' * 2
    plain = count(text)
    escaped = replace(plain.request, body=json.dumps(plain.request.json).encode())
    probe.judge(same_prompt, plain, probe.send(escaped), change="escaped characters")
    if not probe.has(Feature.ROLES):
        raise Inconclusive(_NO_COUNT)
    probe.judge(same_prompt, plain, count(text, Mode(parts=True)), change="content as a list of parts")

    turns = [system("Yes."), user("Hi."), assistant("Yes."), user("Hi.")]
    in_parts = [one if one.role == "user" else one.in_parts() for one in turns]
    probe.judge(same_prompt, count(turns), count(in_parts), change="parts in system and assistant messages")
    raise Inconclusive(_NO_COUNT)
