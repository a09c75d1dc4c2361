"""Tokens are drawn as the temperature says, judged by the log probabilities that come with them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.rules import sources
from inferproof.rules.identity.samples import positions_of
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.rules.scope import MISREAD
from inferproof.vocabulary import Stage

TEMPERATURE = 0.5
_ALLOWED, _WRONG = 1.15, 2.0  # factors, either way
# However long it is watched, a likelihood ratio reaches N in at most 1 of N runs in which its denominator is true.
_ODDS_TO_BREAK, _ODDS_TO_HOLD = 100_000, 300
_WITHIN_NATS = 2.0  # of the likeliest token: a default `min_p` or `top_k` leaves these alone
_SHORTEST_WORD = 3
_GRID = [step / 20 for step in range(1, 61)]


class _Draw(NamedTuple):
    """Given that the token was one of these, truncation and the rest of the vocabulary play no part."""

    chosen: float
    among: list[float]


def _draws(exchange: Exchange) -> Iterator[_Draw]:
    """Only among words that are new to the call, since a default repetition penalty acts on the others."""
    seen = exchange.request.prompt.text.lower()
    for position in positions_of(exchange):
        least = max(position.likeliest.values(), default=0) - _WITHIN_NATS
        fresh = {
            token: logprob
            for token, logprob in position.likeliest.items()
            if logprob >= least and token.isalpha() and len(token) >= _SHORTEST_WORD and token.lower() not in seen
        }
        if len(fresh) > 1 and position.token in fresh:
            yield _Draw(fresh[position.token], list(fresh.values()))
        seen += f" {position.token.lower()}"


def _fit(draws: Sequence[_Draw], temperature: float) -> float:
    """The log likelihood."""
    return -sum(math.log(sum(math.exp((one - chosen) / temperature) for one in among)) for chosen, among in draws)


def reported_at(plain: Exchange, cooled: Exchange) -> float | None:
    """The temperature that the log probabilities already include: servers give them before scaling, or after."""
    firsts = [positions[0].likeliest for positions in map(positions_of, (plain, cooled)) if positions]
    shared = firsts[0].keys() & firsts[1].keys() if len(firsts) == 2 else set()
    if len(shared) < 2:
        return None
    before, after = (max(one[token] for token in shared) - min(one[token] for token in shared) for one in firsts)
    fitting = (scale for scale in (1, TEMPERATURE) if abs(after * scale - before) < 0.1 * before)
    return next(fitting, None)


def _scaled_draws(exchanges: Sequence[Exchange]) -> list[_Draw]:
    """With their log probabilities as they would be at a temperature of 1; none where that cannot be known."""
    cooled = {one.request.prompt.text: one for one in exchanges if one.request.prompt.temperature == TEMPERATURE}
    plain = [one for one in exchanges if one.request.prompt.temperature == 1 and one.request.prompt.text in cooled]
    scales = {reported_at(one, cooled[one.request.prompt.text]) for one in plain} - {None}
    if len(scales) != 1 or not (scale := scales.pop()):
        return []
    draws = [draw for one in cooled.values() for draw in _draws(one)]
    if all(chosen == max(among) for chosen, among in draws):  # sampling.temperature judges a model that is greedy
        return []
    return [_Draw(chosen * scale, [one * scale for one in among]) for chosen, among in draws]


def _odds_against(draws: Sequence[_Draw], allowed: float) -> float:
    """The log odds of a wrong temperature over the nearest allowed one."""
    return max(_fit(draws, TEMPERATURE * _WRONG**way) - _fit(draws, TEMPERATURE * allowed**way) for way in (1, -1))


def looks_wrong(*exchanges: Exchange) -> bool:
    return _odds_against(_scaled_draws(exchanges), 1) > 0


@rule(
    "identity.temperature",
    SHOULD,
    "Tokens are drawn at the `temperature` that was asked for, as their log probabilities show.",
    why="A temperature that is replaced or rescaled makes a model seem duller or wilder than it is, with no error.",
    source=sources.spec("CreateChatCompletionRequest.temperature", derived=True),
    stage=Stage.DECODE,
    explained_by=(*MISREAD, "sampling.logprobs", "sampling.logprobs-agree", "sampling.logprobs-spelling"),
    repeat=Repeat.NOTHING,
    optional=True,
    needs=(Feature.LOGPROBS,),
)
def temperature(*exchanges: Exchange) -> Judgement:
    """The evidence is calls at `TEMPERATURE`, and for some of their prompts a call at 1."""
    draws = _scaled_draws(exchanges)
    if _odds_against(draws, _ALLOWED) >= math.log(_ODDS_TO_BREAK):
        best = max(_GRID, key=lambda value: _fit(draws, value))
        got = f"{len(draws)} draws that fit a temperature of about {best:g}"
        return Broken(f"draws at {TEMPERATURE}", got, kind="hotter" if best > TEMPERATURE else "colder")
    return HELD if _odds_against(draws, 1) <= -math.log(_ODDS_TO_HOLD) else None
