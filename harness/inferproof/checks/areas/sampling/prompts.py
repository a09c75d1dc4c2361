"""Conversations, and lists of prompts."""

import json
from dataclasses import replace
from typing import Any

from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Messages, Probe
from inferproof.rules.sampling import prompts, shape
from inferproof.wire.exchange import COMPLETIONS, Exchange

_PASSAGE = " The ferry leaves at dawn, and the keeper of the north light counts each boat that comes home by night."
_PLACES = ("a system message", "an earlier user message", "an earlier answer", "the second part of a message")
_LEGACY_PROMPTS = [
    "The old bridge over the river was built of stone, and each winter the people of the city would",
    "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,",
]


def _conversation(padded: str | None) -> Messages:
    def text(place: str, words: str) -> str:
        return words + (_PASSAGE if place == padded else "")

    system, earlier, answer, second_part = _PLACES
    last: Any = text("the last message", "Go on.")
    if padded == second_part:
        last = [{"type": "text", "text": "Go on."}, {"type": "text", "text": _PASSAGE}]
    return [
        {"role": "system", "content": text(system, "Be brief.")},
        {"role": "user", "content": text(earlier, "Hi.")},
        {"role": "assistant", "content": text(answer, "Hello.")},
        {"role": "user", "content": last},
    ]


@check([prompts.whole_prompt, prompts.same_prompt])
def prompts_as_counted(probe: Probe) -> None:
    """Add a passage to each place in a conversation, respell a prompt, and watch the token count."""

    def count(messages: str | Messages, mode: Mode = WHOLE) -> Exchange:
        return probe.send(probe.request(messages, mode, cap=1, greedy=False))

    start = 0 if count(_conversation(None)).accepted else 1  # some chat templates have no system role
    short, control = (count(_conversation(place)[start:]) for place in (None, "the last message"))
    for place in _PLACES[start:]:
        probe.judge(prompts.whole_prompt, short, count(_conversation(place)[start:]), control, place=place)

    text = 'Is "naïve café" 日本語, русский or 🙂/🌍?\n' * 2
    plain = count(text)
    escaped = replace(plain.request, body=json.dumps(plain.request.json).encode())
    probe.judge(prompts.same_prompt, plain, probe.send(escaped), change="escaped characters")
    probe.judge(prompts.same_prompt, plain, count(text, Mode(parts=True)), change="content as a list of parts")
    raise Inconclusive("Replies carry no count of prompt tokens that grows with the prompt.")


@check([prompts.echo, prompts.prompt_order, prompts.legacy_default_cap, shape.choices])
def legacy_prompts(probe: Probe) -> None:
    """On the legacy route: lists of prompts, `echo`, and the default cap."""
    if COMPLETIONS not in probe.traits.routes:
        raise Unsupported("The model is not served on /completions.")

    def ask(prompt: str | list[str], mode: Mode, **fields: Any) -> Exchange:
        return probe.send(probe.request("", mode, cap=5, **fields).with_fields(prompt=prompt))

    whole = Mode(COMPLETIONS)
    alone = [ask(prompt, whole) for prompt in _LEGACY_PROMPTS]
    for one in alone:
        probe.judge(prompts.echo, one)
    for position, delivery in enumerate(probe.traits.deliveries[:2]):
        mode = Mode(COMPLETIONS, delivery, n=probe.traits.choice_counts[position - 1])
        together = ask(_LEGACY_PROMPTS, mode)
        if together.refused:
            probe.unsupported(f"A list of prompts is refused ({together.summary()}).", prompts.prompt_order)
        probe.judge(prompts.prompt_order, together, *alone)
        echoed = ask(_LEGACY_PROMPTS if together.answered else _LEGACY_PROMPTS[0], mode, echo=True)
        if echoed.refused:
            probe.unsupported(f"`echo` is refused ({echoed.summary()}).", prompts.echo)
        probe.judge(prompts.echo, echoed)
    probe.inconclusive("The model did not give the same answer to a prompt alone and in a list.", prompts.prompt_order)

    if len(probe.traits.deliveries) > 1:  # only a stream can be left, should there be no default
        uncapped = probe.request(
            f"A long story. {_LEGACY_PROMPTS[0]}", Mode(COMPLETIONS, probe.traits.deliveries[-1]), cap=None
        )
        probe.judge(prompts.legacy_default_cap, probe.send(replace(uncapped, leave_after_events=64)))
    probe.inconclusive("No streamed answer went on for as many as 16 tokens.", prompts.legacy_default_cap)
