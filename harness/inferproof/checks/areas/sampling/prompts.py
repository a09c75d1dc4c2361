"""The legacy route: lists of prompts, `echo` and the default cap."""

from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.check import check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.rule import HELD
from inferproof.rules.sampling import prompts, shape
from inferproof.rules.sampling.logprobs import prompt_logprobs
from inferproof.rules.usage.comparisons import every_prompt

# With a stop that only the prompt holds, and in the way that evaluation harnesses score a text.
_SCORINGS: list[dict[str, Any]] = [{"stop": ["river was"]}, {"max_tokens": 0}]
_LEGACY_PROMPTS = [
    "The old bridge over the river was built of stone, and each winter the people of the city would",
    "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,",
]


@check(
    [prompts.echo, prompts.prompt_order, prompts.legacy_default_cap, shape.choices, every_prompt, prompt_logprobs],
    on=COMPLETIONS,
)
def legacy_prompts(probe: Probe) -> None:
    """On the legacy route: lists of prompts, `echo`, and the default cap."""

    def ask(prompt: str | list[str], mode: Mode, **fields: Any) -> Exchange:
        return probe.send(probe.build("", mode, cap=5).with_fields(prompt=prompt, **fields))

    alone = [ask(prompt, WHOLE) for prompt in _LEGACY_PROMPTS]
    for one in alone:
        probe.judge(prompts.echo, one)
    for position, single in enumerate(probe.whole_and_fullest()):
        mode = replace(single, n=probe.capabilities.choice_counts[position - 1])
        together = ask(_LEGACY_PROMPTS, mode)
        if together.refused:
            probe.unsupported(
                f"A list of prompts is refused ({together.summary()}).", prompts.prompt_order, every_prompt
            )
        probe.judge(every_prompt, together, *alone)
        probe.judge(prompts.prompt_order, together, *alone)
        echoed = ask(_LEGACY_PROMPTS if together.answered else _LEGACY_PROMPTS[0], mode, echo=True)
        if echoed.refused:
            probe.unsupported(f"`echo` is refused ({echoed.summary()}).", prompts.echo, prompt_logprobs)
        if probe.judge(prompts.echo, echoed) == HELD:
            for fields in _SCORINGS if mode.delivery == "whole" else _SCORINGS[:1]:
                request = alone[0].request.changed(**single.options, logprobs=1)
                scored = probe.send(request.with_fields(echo=True, **fields))
                if scored.refused:
                    probe.unsupported(f"Scoring a prompt is refused ({scored.summary()}).", prompt_logprobs)
                probe.judge(prompts.echo, scored)
                probe.judge(prompt_logprobs, scored)
    probe.inconclusive("The model did not give the same answer to a prompt alone and in a list.", prompts.prompt_order)

    if probe.capabilities.streams:  # only a stream can be left, should there be no default
        uncapped = probe.build(f"A long story. {_LEGACY_PROMPTS[0]}", probe.fullest_mode, cap=None)
        probe.judge(prompts.legacy_default_cap, probe.send(replace(uncapped, leave_after_events=64)))
    probe.inconclusive("No streamed answer went on for as many as 16 tokens.", prompts.legacy_default_cap)
