"""One name is one model, on every call and route."""

from collections.abc import Sequence
from itertools import combinations, product

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.rules import sources
from inferproof.rules.identity.samples import CLOSE_NATS, Apart, Sample, count_gap, distance
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.scope import MISREAD, has_reasoning
from inferproof.vocabulary import Stage

SPLITS_IN_PROOF, CALLS_IN_SPLIT = 3, 6
# Whatever the noise, a prompt gets one answer twice and then another twice in under 15% of tries. For 9 of 12 prompts
# that is under once in 100,000.
ROUTE_PROMPTS, DIFFERING_IN_PROOF, ALIKE_IN_PROOF = 12, 9, 3
_STEADY_IN_PROOF, _STEADY_SHARE = 12, 0.85


def _by_prompt(exchanges: Sequence[Exchange]) -> dict[str, list[Exchange]]:
    by_prompt: dict[str, list[Exchange]] = {}
    for exchange in exchanges:
        by_prompt.setdefault(exchange.request.prompt.text, []).append(exchange)
    return by_prompt


def two_models(one: Sample, other: Sample) -> bool:
    """Text is left out: a near tie gives one model two answers too."""
    apart = Apart.of(one, other)
    return bool(apart.prompt_tokens or apart.logprobs)


def clusters(exchanges: Sequence[Exchange]) -> list[list[Sample]] | None:
    """The answers to one prompt, in tight groups far from each other. None if they scatter, as noise does."""
    found: list[list[Sample]] = []
    for sample in (one for one in map(Sample.of, exchanges) if one != Sample()):
        near = [cluster for cluster in found if not all(two_models(one, sample) for one in cluster)]
        if not near:
            found.append([sample])
        elif len(near) == 1 and all(_close(one, sample) for one in near[0]):
            near[0].append(sample)
        else:
            return None
    return found if len(found) <= 2 else None


def _close(one: Sample, other: Sample) -> bool:
    return not count_gap(one, other) and (distance(one, other) or 0) <= CLOSE_NATS


def is_split(exchanges: Sequence[Exchange]) -> bool:
    """Each of two answers recurs. A cold cache explains only one call."""
    sizes = [len(cluster) for cluster in clusters(exchanges) or []]
    return len(sizes) == 2 and min(sizes) > 1 and sum(sizes) >= CALLS_IN_SPLIT


@rule(
    "identity.one-model",
    SHOULD,
    "Identical requests reach one model with one prompt, as their token counts and log probabilities show.",
    why="Replicas with other weights or another hidden prompt make the quality of an answer a matter of luck.",
    source=sources.ACCEPTED,
    stage=Stage.ROUTER,
    explained_by=MISREAD,
    repeat=Repeat.NOTHING,
    optional=True,
)
def one_model(*exchanges: Exchange) -> Judgement:
    """The evidence is several greedy calls for each of several prompts."""
    by_prompt = _by_prompt(exchanges)
    split = [calls for calls in by_prompt.values() if is_split(calls)]
    if len(split) >= SPLITS_IN_PROOF:
        usual, other = sorted(clusters(split[0]) or [], key=len, reverse=True)
        counted = bool(Apart.of(usual[0], other[0]).prompt_tokens)
        got = (
            f"{len(other)} of {len(usual) + len(other)} calls for {shown(split[0][0].request.prompt.text)} with "
            f"{_contrast(usual[0], other[0])}; {len(split)} prompts split in two like that"
        )
        return Broken("the same model on every call", got, kind="token counts" if counted else "log probabilities")
    pairs = [Apart.of(*map(Sample.of, calls[:2])) for calls in by_prompt.values() if len(calls) > 1]
    steady = [not (one.answers or one.prompt_tokens) for one in pairs if one.answers is not None]
    return HELD if sum(steady) >= max(_STEADY_IN_PROOF, _STEADY_SHARE * len(steady)) else None


def _contrast(usual: Sample, other: Sample) -> str:
    apart = Apart.of(usual, other)
    if apart.prompt_tokens:
        return f"{other.prompt_tokens} prompt tokens in place of {usual.prompt_tokens}"
    if apart.logprobs:
        return f"log probabilities that differ by {distance(usual, other):.2f} nats"
    return f"{shown(other.text, 60)} in place of {shown(usual.text, 60)}"


def answers_apart(one: Exchange, other: Exchange) -> bool | None:
    """One route may switch reasoning on by default where another does not."""
    return Apart.of(Sample.of(one), Sample.of(other)).answers if has_reasoning(one) == has_reasoning(other) else None


def differs_by_route(calls: Sequence[Exchange]) -> bool:
    """Of two calls on one route and two on another: each route repeats itself, and not the other."""
    steady = all(answers_apart(*pair) is False for pair in (calls[:2], calls[2:]) if len(pair) == 2)
    return len(calls) == 4 and steady and all(answers_apart(*pair) for pair in product(calls[:2], calls[2:]))


@rule(
    "identity.same-on-routes",
    SHOULD,
    "A model name gives the same model, with the same prompt, on every route.",
    why="What was evaluated through one API says nothing of what the clients of another get.",
    source=sources.ACCEPTED,
    stage=Stage.ROUTER,
    explained_by=(*MISREAD, "sampling.reasoning-apart", "sampling.control-tokens"),
    repeat=Repeat.NOTHING,
    optional=True,
    needs=(Feature.ROLES,),
)
def same_on_routes(*exchanges: Exchange) -> Judgement:
    """The evidence, for each prompt, is two greedy calls on another route, then one or two on this one."""
    by_prompt = _by_prompt(exchanges)
    differing = [calls for calls in by_prompt.values() if differs_by_route(calls)]
    if len(differing) >= DIFFERING_IN_PROOF and len(by_prompt) <= ROUTE_PROMPTS:
        theirs, own = differing[0][0], differing[0][2]
        got = (
            f"other answers to {len(differing)} of {len(by_prompt)} prompts, twice each; for "
            f"{shown(own.request.prompt.text)}, {_contrast(Sample.of(theirs), Sample.of(own))}"
        )
        return Broken(f"the answers that {theirs.request.path} gives", got, kind="other answers")
    alike = [calls[2] for calls in by_prompt.values() if len(calls) > 2 and answers_apart(calls[0], calls[2]) is False]
    # Set phrases are the same from any model.
    telling = not any(answers_apart(*pair) is False for pair in combinations(alike[:ALIKE_IN_PROOF], 2))
    return HELD if telling and len(alike) >= max(ALIKE_IN_PROOF, 3 * len(differing)) else None
