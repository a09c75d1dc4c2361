"""Completions in every mode, with and without log probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.catalogue import rules_in
from inferproof.rules.sampling import optional_fields, shape
from inferproof.rules.sampling.logprobs import logprobs, logprobs_agree, logprobs_spelling
from inferproof.rules.sampling.reasoning import answer_present, reasoning_apart

_WIDE_DICTATION = "Repeat exactly: See the 🙂 in the 語 house."
_MOST_LEGACY_ALTERNATIVES = 5


def _each_mode_twice(probe: Probe) -> Iterator[tuple[Mode, bool]]:
    """Once with each value of a flag, and once with each `n`: pairs alone would leave some mode with one choice."""
    counts = probe.capabilities.choice_counts
    for position, mode in enumerate(probe.plain_modes()):
        for flag in (False, True):
            yield replace(mode, n=counts[(position + flag) % len(counts)]), flag


@check([*rules_in(shape, optional_fields), reasoning_apart, answer_present], Phase.BASICS, each_route=True)
def completion_shapes(probe: Probe) -> None:
    """Ask for answers that end by themselves and at the cap, in every mode."""
    exchanges = []
    for number, (mode, ends_itself) in enumerate(_each_mode_twice(probe)):
        prompt, cap = (SHORT_ANSWER, probe.room_for(12)) if ends_itself else (LONG_ANSWER, 4)
        # Prompts differ, since a cache may rightly repeat a reply with its id.
        exchanges.append(probe.ask(f"Task {number}. {prompt}", mode, cap=cap))
        probe.judge(answer_present, exchanges[-1])
    probe.judge(shape.unique_id, *exchanges)
    modes = [WHOLE] if 2 in probe.capabilities.choice_counts else probe.plain_modes()
    for mode in modes if probe.has(Feature.CHOICES) else ():
        several = probe.ask(LONG_ANSWER, replace(mode, n=3), cap=2, greedy=False)
        if several.refused:
            probe.unsupported(f"`n` is refused ({several.summary()}).", shape.choices)
    probe.inconclusive("No answer ended by itself within max_tokens.", shape.control_tokens, answer_present)
    probe.unsupported("The model shows no reasoning.", reasoning_apart)


@check([logprobs, logprobs_agree, logprobs_spelling], each_route=True)
def log_probabilities(probe: Probe) -> None:
    """Ask for log probabilities in every mode: with and without alternatives, and of wide or held-back text."""

    def ask(prompt: str, mode: Mode, cap: int, count: int, stops: Sequence[str] = ()) -> Exchange:
        request = probe.build(prompt, mode, cap=probe.room_for(cap), logprobs=count, stops=stops)
        if probe.route is COMPLETIONS:
            return probe.send(request.changed(logprobs=min(count, _MOST_LEGACY_ALTERNATIVES)))
        return probe.send(request.with_fields(top_logprobs=count) if request.streams else request)  # 0 is said too

    for mode, with_alternatives in _each_mode_twice(probe):
        exchange = ask(LONG_ANSWER, mode, 6, 3 if with_alternatives else 0)
        if exchange.refused or exchange.status == 501:
            refusal = f"`logprobs` is refused ({exchange.summary()})."
            probe.unsupported(refusal, logprobs, logprobs_agree, logprobs_spelling)
        elif with_alternatives:
            # This answer can end by itself, and the stops make a server hold text back without ever matching.
            plain, count = (WHOLE, 20) if mode.delivery == "whole" else (probe.fullest_mode, 1)
            ask(_WIDE_DICTATION, plain, 20, count, [" the§", "e§"] * probe.has(Feature.STOPS))
    if probe.route is COMPLETIONS:
        listed = probe.build("", cap=3, logprobs=2).with_fields(prompt=[LONG_ANSWER, SHORT_ANSWER])
        probe.send(listed)
