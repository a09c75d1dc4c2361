"""Conversations of every form, and whether all of each reaches the model."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Messages, Probe
from inferproof.rules.outcomes import prompt_tokens
from inferproof.rules.sampling import prompts
from inferproof.wire.exchange import COMPLETIONS, Exchange

_PASSAGE = " The ferry leaves at dawn, and the keeper of the north light counts each boat that comes home by night."
_LAST = "the last message"
# A turn is its role and the names of its places. With several, its content is a list of parts.
_Form = list[tuple[str, ...]]
_PLAIN: _Form = [("user", "an earlier user message"), ("assistant", "an earlier answer"), ("user", _LAST)]


def _in_parts(role: str) -> tuple[str, ...]:
    return role, *(f"the {which} part of a message from the {role}" for which in ("first", "second"))


_FORMS: list[_Form] = [
    [_in_parts("system"), _in_parts("user"), _in_parts("assistant"), ("user", _LAST)],
    [("system", "the first system message"), ("system", "the second system message"), ("user", _LAST)],
    [("developer", "a developer message"), ("user", "the first of two user messages in a row"), ("user", _LAST)],
    [("system", "a system message"), ("user", "the first of many turns"), *[("assistant", ""), ("user", "")] * 12],
    [("user", ""), ("assistant", ""), ("system", "a late system message"), ("user", _LAST)],
    [("user", ""), ("assistant", "an answer to continue")],
]
_PARTS_ALONE: _Form = [_in_parts("user")]


def _written(form: _Form, padded: Collection[str] = ()) -> Messages:
    def content(turn: int, places: list[str]) -> Any:
        texts = [f"Note {turn}.{_PASSAGE * (place in padded)}" for place in places]
        return texts[0] if len(texts) == 1 else [{"type": "text", "text": text} for text in texts]

    return [{"role": role, "content": content(turn, places)} for turn, (role, *places) in enumerate(form)]


@check([prompts.whole_prompt, prompts.same_prompt])
def prompts_as_counted(probe: Probe) -> None:
    """Add a passage to each place in conversations of every form, respell a prompt, and watch the token count."""

    def count(messages: str | Messages, mode: Mode = WHOLE) -> Exchange:
        return probe.send(probe.request(messages, mode, cap=1, greedy=False))

    plain, control = count(_written(_PLAIN)), count(_written(_PLAIN, [_LAST]))
    before, after = prompt_tokens(plain), prompt_tokens(control)
    if before and after:
        _pad(probe, count, _PLAIN, plain, after - before)
        for form in _FORMS:
            short = count(_written(form))
            _pad(probe, count, form, short, after - before)
            if form is _FORMS[0] and not short.accepted:
                _pad(probe, count, _PARTS_ALONE, count(_written(_PARTS_ALONE)), after - before)
        if COMPLETIONS in probe.traits.routes:
            bare = count("def add(a, b):", Mode(COMPLETIONS))
            filled = probe.send(bare.request.with_fields(suffix=_PASSAGE))
            probe.judge(prompts.whole_prompt, bare, filled, place="`suffix`", tokens=after - before)

    text = 'Is "naïve café" 日本語, русский or 🙂/🌍?\n' * 2
    plain = count(text)
    escaped = replace(plain.request, body=json.dumps(plain.request.json).encode())
    probe.judge(prompts.same_prompt, plain, probe.send(escaped), change="escaped characters")
    probe.judge(prompts.same_prompt, plain, count(text, Mode(parts=True)), change="content as a list of parts")
    turns = _written([("system", ""), *_PLAIN])
    parted = [one | {"content": [{"type": "text", "text": one["content"]}]} for one in turns]
    parted[1::2] = turns[1::2]
    probe.judge(prompts.same_prompt, count(turns), count(parted), change="parts in system and assistant messages")
    raise Inconclusive("Replies carry no count of prompt tokens that grows with the prompt.")


def _pad(probe: Probe, count: Callable[[Messages], Exchange], form: _Form, short: Exchange, tokens: int) -> None:
    """All places at once, and each alone only if the count falls short."""
    places = [place for _, *of_turn in form for place in of_turn if place not in ("", _LAST)]
    if not (before := prompt_tokens(short)):
        return
    longer = count(_written(form, places))
    if len(places) == 1 or (prompt_tokens(longer) or 0) - before >= tokens * (len(places) - 0.5):
        probe.judge(prompts.whole_prompt, short, longer, place=" and ".join(places), tokens=tokens)
        return
    for place in places:
        probe.judge(prompts.whole_prompt, short, count(_written(form, [place])), place=place, tokens=tokens)
