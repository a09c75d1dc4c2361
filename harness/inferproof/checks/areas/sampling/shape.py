"""Completions in every mode, with and without log probabilities."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inferproof.checks.check import Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.routes import plain_modes
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.sampling import shape
from inferproof.rules.sampling.logprobs import logprobs, logprobs_agree
from inferproof.wire.exchange import CHAT, COMPLETIONS


def _each_mode_twice(probe: Probe) -> Iterator[tuple[Mode, bool]]:
    """Once with each value of a flag, and once with each `n`: pairs alone would leave some mode with one choice."""
    counts = probe.traits.choice_counts
    for position, mode in enumerate(plain_modes(probe)):
        for flag in (False, True):
            yield replace(mode, n=counts[(position + flag) % len(counts)]), flag


@check(rules_in(shape), Phase.BASICS)
def completion_shapes(probe: Probe) -> None:
    """Ask for answers that end by themselves and at the cap, in every mode."""
    exchanges = []
    for number, (mode, ends_itself) in enumerate(_each_mode_twice(probe)):
        prompt, cap = (SHORT_ANSWER, probe.room_for(12)) if ends_itself else (LONG_ANSWER, 4)
        # Prompts differ, since a cache may rightly repeat a reply with its id.
        exchanges.append(probe.send(probe.request(f"Task {number}. {prompt}", mode, cap=cap)))
    probe.judge(shape.unique_id, *exchanges)
    for mode in plain_modes(probe) if 2 not in probe.traits.choice_counts else [WHOLE]:
        several = probe.send(probe.request(LONG_ANSWER, replace(mode, n=3), cap=2, greedy=False))
        if several.refused:
            probe.unsupported(f"`n` is refused ({several.summary()}).", shape.choices)
    probe.inconclusive("No answer ended by itself within its cap.", shape.control_tokens)


@check([logprobs, logprobs_agree])
def log_probabilities(probe: Probe) -> None:
    """Ask for log probabilities, with and without alternatives, in every mode."""
    for mode, with_alternatives in _each_mode_twice(probe):
        count = 3 if with_alternatives else 0
        on_chat = {"logprobs": True} | ({"top_logprobs": count} if count or mode.delivery != "whole" else {})
        fields: dict[str, Any] = on_chat if mode.route == CHAT else {"logprobs": count}
        exchange = probe.send(probe.request(LONG_ANSWER, mode, cap=probe.room_for(6), **fields))
        if exchange.refused or exchange.status == 501:
            probe.unsupported(f"`logprobs` is refused ({exchange.summary()}).", logprobs, logprobs_agree)
    if COMPLETIONS in probe.traits.routes:
        listed = probe.request("", Mode(COMPLETIONS), cap=3, logprobs=2).with_fields(prompt=[LONG_ANSWER, SHORT_ANSWER])
        probe.send(listed)
        probe.send(listed.with_fields(echo=True))  # how evaluation harnesses score a text; it must not crash
