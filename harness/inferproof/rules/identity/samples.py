"""The start of one greedy answer, and how far two of them are apart."""

from statistics import fmean
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field

from inferproof.api.exchange import Exchange
from inferproof.rules.outcomes import prompt_tokens
from inferproof.rules.sampling.entries import entries_of

ALTERNATIVES = 5  # the most that every route allows
# Caches, batches and number formats move log probabilities by about 0.1 nats, and 4-bit weights by 0.4 or more.
CLOSE_NATS, FAR_NATS = 0.15, 0.25
COUNT_SLACK = 2  # a start marker that is counted or not, or a date in the template
OPENING_CHARACTERS = 20  # later on, noise has parted too many texts
_POSITIONS, _MOST_CHARACTERS, _MOST_TOKENS = 4, 400, 10**7
_IMPOSSIBLE = -30  # below this, a log probability is a placeholder
_SPACE_MARKS = str.maketrans("Ġ▁Ċ", "   ")

Logprob = Annotated[float, Field(ge=_IMPOSSIBLE, le=0)]


class Position(BaseModel):
    token: str
    likeliest: dict[str, Logprob] = Field(description="Log probabilities, by token without its white space.")


class Sample(BaseModel):
    prompt_tokens: int | None = Field(default=None, ge=0, le=_MOST_TOKENS)
    text: str = Field(default="", description="With the reasoning, where that is shown.")
    positions: list[Position] = Field(default=[], max_length=_POSITIONS)

    @classmethod
    def of(cls, exchange: Exchange) -> Self:
        """Empty, if the call was not answered."""
        if not exchange.answered or exchange.reply.finish_reason == "content_filter":
            return cls()
        choice, count = exchange.reply.choices[0], prompt_tokens(exchange)
        return cls(
            prompt_tokens=count if count and 0 < count <= _MOST_TOKENS else None,
            text=_plain(choice.generated)[:_MOST_CHARACTERS].rstrip("\ufffd").strip(),
            positions=positions_of(exchange)[:_POSITIONS],
        )


def positions_of(exchange: Exchange) -> list[Position]:
    """Whatever is malformed is another rule's finding, and is left out."""
    found = []
    for entry in entries_of(exchange, exchange.reply.choices[0]) if exchange.answered else ():
        valid = [pair for pair in entry.alternatives if type(pair[1]) in (int, float) and _IMPOSSIBLE <= pair[1] <= 0]
        best = sorted(valid, key=lambda pair: pair[1])[-ALTERNATIVES:]
        likeliest = {_bare(token): round(logprob, 3) for token, logprob in best}
        found.append(Position(token=_bare(entry.token), likeliest=likeliest))
    return found


def _plain(text: str) -> str:
    return text.encode(errors="replace").decode()


def _bare(token: object) -> str:
    """Servers spell a token's white space in their own ways."""
    return _plain(str(token))[:_MOST_CHARACTERS].translate(_SPACE_MARKS).strip()


def count_gap(one: Sample, other: Sample) -> int | None:
    return other.prompt_tokens - one.prompt_tokens if one.prompt_tokens and other.prompt_tokens else None


def distance(one: Sample, other: Sample) -> float | None:
    """The mean difference in log probability, in nats, for as long as both have read the same tokens."""
    gaps = []
    for mine, theirs in zip(one.positions, other.positions, strict=False):
        if min(len(mine.likeliest), len(theirs.likeliest)) > 1:
            gaps.append(fmean([*_gaps(mine.likeliest, theirs.likeliest), *_gaps(theirs.likeliest, mine.likeliest)]))
        if mine.token != theirs.token:
            break
    return fmean(gaps) if gaps else None


def _gaps(mine: dict[str, float], theirs: dict[str, float]) -> list[float]:
    """A token that the other does not list is no likelier there than its last."""
    last = min(theirs.values())
    return [abs(value - theirs[token]) if token in theirs else max(value - last, 0) for token, value in mine.items()]


def parts_at(one: Sample, other: Sample) -> int | None:
    """The first character in which the texts differ. None if they agree as far as both go: their caps differ."""
    return next((at for at, pair in enumerate(zip(one.text, other.text, strict=False)) if pair[0] != pair[1]), None)


class Apart(NamedTuple):
    """In which ways two samples are further apart than arithmetic usually puts them. None: they do not show it."""

    prompt_tokens: bool | None
    logprobs: bool | None
    text: bool | None

    @classmethod
    def of(cls, one: Sample, other: Sample) -> Self:
        gap, nats, at = count_gap(one, other), distance(one, other), parts_at(one, other)
        return cls(
            None if gap is None else abs(gap) > COUNT_SLACK,
            None if nats is None else nats > FAR_NATS,
            at is not None and at < OPENING_CHARACTERS if one.text and other.text else None,
        )

    @property
    def answers(self) -> bool | None:
        """By the better evidence."""
        return self.text if self.logprobs is None else self.logprobs
