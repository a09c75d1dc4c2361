"""Chance in sampling: a seed repeats it, nothing else does, and penalties bend it."""

from itertools import combinations

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.rules import sources
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.sampling.effects import (
    LONG_ANSWER_WORDS,
    PROMPTS_IN_PROOF,
    STEADY_IN_PROOF,
    VARIED_IN_PROOF,
    alike,
    composes,
    differ,
    output,
)
from inferproof.rules.scope import WITH_CHOICES
from inferproof.vocabulary import Stage


@rule(
    "sampling.seed",
    SHOULD,
    "Where a `seed` repeats the text in one mode, every seed does so in every mode.",
    why="Tests and evaluations that fix the seed get other text on every run, with no error.",
    source=sources.spec("CreateChatCompletionRequest.seed"),
    stage=Stage.DECODE,
    explained_by=("streaming.same-text", "streaming.new-text"),
    repeat=Repeat.NOTHING,
    optional=True,
    needs=(Feature.SEED,),
)
def seed(first: Exchange, second: Exchange, *exchanges: Exchange, tries: int) -> Judgement:
    """A seed is only a best effort, so two calls show that one works here. Then `tries` seeded calls, then greedy."""
    if not alike(first, second):
        return None
    seeded, greedy = exchanges[:tries], exchanges[tries:]
    if any(alike(*pair) for pair in combinations(seeded, 2)):
        return HELD if differ(seeded[0], greedy[0]) else None
    steady = len(greedy) >= STEADY_IN_PROOF and all(alike(one, greedy[0]) for one in greedy)
    if not steady or tries < VARIED_IN_PROOF or not all(map(output, seeded)):
        return None
    expected = f"one text for the seed {seeded[0].request.prompt.seed}, as another seed or mode gave one"
    return Broken(expected, f"{tries} different texts")


@rule(
    "sampling.fresh-draws",
    SHOULD,
    "At a high temperature, calls with different seeds, or none, are sampled afresh.",
    why="Regenerating an answer gives the same one, as if the server had one fixed seed.",
    source=sources.spec("CreateChatCompletionRequest.temperature", derived=True),
    stage=Stage.DECODE,
    explained_by=("sampling.temperature",),
    repeat=Repeat.NOTHING,
    optional=True,
)
def fresh_draws(greedy: Exchange, *sampled: Exchange) -> Judgement:
    if any(differ(sampled[0], one) for one in sampled[1:]):
        return HELD
    if len(sampled) < STEADY_IN_PROOF or not all(differ(one, greedy) for one in sampled):
        return None
    seeds = "different seeds" if sampled[0].request.prompt.seed is not None else "no seed"
    got = f"{shown(output(sampled[0]), 60)}, which is not the likeliest text, {len(sampled)} times"
    return Broken(f"other text in each call with {seeds}", got)


@rule(
    "sampling.penalties",
    SHOULD,
    "An accepted `frequency_penalty` or `presence_penalty` changes the text.",
    why="A caller that fights repetition gets the same loops, and is not told that the setting does nothing.",
    source=sources.spec("CreateChatCompletionRequest.frequency_penalty"),
    stage=Stage.DECODE,
    explained_by=("streaming.same-text", "streaming.new-text"),
    repeat=Repeat.NOTHING,
    optional=True,
    on=WITH_CHOICES,
)
def penalties(*exchanges: Exchange, name: str) -> Judgement:
    """The evidence, from a repeatable model, is pairs: a greedy call, then the same with the penalty at an extreme."""
    pairs = list(zip(exchanges[::2], exchanges[1::2], strict=True))
    if any(differ(*pair) for pair in pairs):
        return HELD
    telling = [plain for plain, bent in pairs if alike(plain, bent) and _repeats_words(bent)]
    prompts = list(dict.fromkeys(telling))
    if len(telling) < 2 * PROMPTS_IN_PROOF - 2 or not composes(prompts):
        return None
    return Broken(f"other text with a `{name}` of 2 or -2", f"the same text, for {len(prompts)} open-ended prompts")


def _repeats_words(exchange: Exchange) -> bool:
    words = output(exchange).split()
    return len(words) >= LONG_ANSWER_WORDS and len(set(words)) < len(words)
