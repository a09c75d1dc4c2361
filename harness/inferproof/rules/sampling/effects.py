"""An accepted sampling parameter has its effect, where that can be proven."""

import re
from collections.abc import Sequence
from itertools import combinations

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.route import Route
from inferproof.api.routes import MESSAGES, ROUTES
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, AnyRule, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.scope import WITH_CHOICES
from inferproof.vocabulary import Stage

STEADY_IN_PROOF, VARIED_IN_PROOF = 8, 5  # a model that is nearly repeatable gives both less than once in 5,000 tries
PROMPTS_IN_PROOF = 3
LONG_ANSWER_WORDS = 24
_TELLING_CHARACTERS = 16
_WORDS_OF_PROSE = 6


def output(exchange: Exchange) -> str:
    """What the first choice generated, or nothing where it is too short to compare."""
    text = exchange.reply.choices[0].generated.rstrip("\ufffd").strip() if exchange.answered else ""
    return text if len(text) >= _TELLING_CHARACTERS else ""


def alike(one: Exchange, other: Exchange) -> bool:
    """As far as both go: their caps differ, so that no cache can make them so."""
    shorter, longer = sorted((output(one), output(other)), key=len)
    return bool(shorter) and longer.startswith(shorter)


def differ(one: Exchange, other: Exchange) -> bool:
    return bool(output(one) and output(other)) and not alike(one, other)


def composes(answers: Sequence[Exchange]) -> bool:
    """Several answers have words of their own. An echo or a set phrase is certain, so no temperature can vary it."""
    texts = [one.reply.text.lower() for one in answers]

    def has_own_words(position: int) -> bool:
        known = " ".join([str(answers[position].request.json).lower(), *texts[:position], *texts[position + 1 :]])
        return any(word not in known for word in re.findall(r"[^\W\d]+", texts[position]))

    return sum(map(has_own_words, range(len(answers)))) > 1


def _acts_as_greedy(rule_id: str, setting: str, why: str, on: tuple[Route, ...] = (*ROUTES.values(),)) -> AnyRule:
    @rule(
        rule_id,
        MUST,
        f"{setting} gives the likeliest text.",
        why=why,
        source=sources.ACCEPTED,
        stage=Stage.DECODE,
        explained_by=("streaming.same-text", "streaming.new-text"),
        repeat=Repeat.NOTHING,
        optional=True,
        on=on,
    )
    def judge(*exchanges: Exchange, tries: int) -> Judgement:
        """The evidence is `tries` calls with the setting, one that samples freely, and those that are greedy."""
        tried, free, greedy = exchanges[:tries], exchanges[tries], exchanges[tries + 1 :]
        if all(alike(one, greedy[0]) for one in tried):
            return HELD if differ(free, greedy[0]) else None
        steady = len(greedy) >= STEADY_IN_PROOF and all(alike(one, greedy[0]) for one in greedy)
        varied = tries >= VARIED_IN_PROOF and all(differ(*pair) for pair in combinations([greedy[0], *tried], 2))
        if not (steady and varied):
            return None
        expected = f"{shown(output(greedy[0]), 60)}, which another greedy setting gave {len(greedy)} times"
        return Broken(expected, f"{tries} different texts, such as {shown(output(tried[0]), 60)}")

    return judge


zero_temperature = _acts_as_greedy(
    "sampling.zero-temperature",
    "`temperature: 0`",
    "Extraction and evaluation rely on it. A zero that is taken for `not set` makes them random, with no error.",
)
top_p = _acts_as_greedy(
    "sampling.top-p", "A tiny `top_p`", "A caller that narrows sampling gets the unlikely tokens that it ruled out."
)
top_k = _acts_as_greedy(
    "sampling.top-k",
    "An accepted `top_k: 1`",
    "A caller that narrows sampling is neither obeyed nor told.",
    (*WITH_CHOICES, MESSAGES),
)


@rule(
    "sampling.temperature",
    MUST,
    "A high `temperature` gives other text than the likeliest.",
    why="Regenerating an answer, and sampling several to choose from, give the same text at full price.",
    source=sources.ACCEPTED,
    stage=Stage.DECODE,
    repeat=Repeat.NOTHING,
    optional=True,
)
def temperature(*exchanges: Exchange) -> Judgement:
    """The evidence is pairs: a greedy call, then the same prompt at a high temperature."""
    pairs = list(zip(exchanges[::2], exchanges[1::2], strict=True))
    if any(differ(*pair) for pair in pairs):
        return HELD
    asked = pairs[0][1].request.prompt
    heat = asked.temperature or 0
    # At 1, the most that some routes allow, a confident model may well begin as it does greedily, but not go on so.
    telling = [
        greedy
        for greedy, hot in pairs
        if alike(greedy, hot) and (heat > 1 or (heat == 1 and len(output(hot).split()) >= LONG_ANSWER_WORDS))
    ]
    if len(telling) < PROMPTS_IN_PROOF or not composes(telling):
        return None
    expected = f"other text at temperature {heat}" + " with a `seed`" * (asked.seed is not None)
    return Broken(expected, f"the greedy text, for each of {len(telling)} open-ended prompts")


@rule(
    "sampling.independent-choices",
    MUST,
    "At a high temperature the `n` choices are sampled apart, not copied.",
    why="The caller pays for several answers and gets one.",
    source=sources.spec("CreateChatCompletionRequest.n", derived=True),
    stage=Stage.DECODE,
    explained_by=("sampling.choices", "sampling.temperature"),
    repeat=Repeat.NOTHING,
    optional=True,
    needs=(Feature.CHOICES,),
)
def independent_choices(*exchanges: Exchange) -> Judgement:
    """The evidence is one request, sent several times; with a seed, each time with another."""
    several = [one for one in exchanges if output(one) and len(one.reply.choices) > 1]
    if any(len({choice.generated for choice in one.reply.choices}) > 1 for one in several):
        return HELD
    if len(several) < PROMPTS_IN_PROOF or not all(differ(*pair) for pair in combinations(several, 2)):
        return None
    return Broken("choices that differ, as separate calls do", f"copies of one text in each of {len(several)} replies")


@rule(
    "sampling.logit-bias",
    SHOULD,
    "A `logit_bias` of 100 makes its token the only one.",
    why="Classifiers and word bans built on it get free text, with no error.",
    source=sources.spec("CreateChatCompletionRequest.logit_bias"),
    stage=Stage.DECODE,
    optional=True,
    on=WITH_CHOICES,
)
def logit_bias(plain: Exchange, *biased: Exchange) -> Judgement:
    """One token, repeated, is told from prose without knowing the tokenizer."""
    texts = [one.reply.choices[0].generated.strip() for one in biased if one.answered]
    if is_prose([output(plain)]) and any(map(stutters, texts)):
        return HELD
    if len(texts) < 2 or not is_prose(texts):
        return None
    return Broken("one token, again and again", shown(texts[0]))


def is_prose(texts: Sequence[str]) -> bool:
    return all(len(set(text.split())) >= _WORDS_OF_PROSE for text in texts)


def stutters(text: str) -> bool:
    return any(text[period:] == text[:-period] for period in range(1, len(text) // 4 + 1))
