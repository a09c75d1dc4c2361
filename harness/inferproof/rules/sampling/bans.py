"""A negative `logit_bias`, proven without knowing the tokenizer."""

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, rule, shown
from inferproof.rules.sampling.entries import entries_by_choice
from inferproof.rules.scope import WITH_CHOICES
from inferproof.vocabulary import Stage


def _tokens(exchange: Exchange) -> list[str]:
    """The tokens of the answer, where they spell it exactly."""
    for choice, entries in entries_by_choice(exchange):
        tokens = [str(entry.token) for entry in entries]
        if "".join(tokens).strip() == choice.text.strip():
            return tokens
    return []


def forced_token(forced: Exchange) -> str | None:
    """The text of the token that a bias of 100 repeats. A single character can have two ids, so it will not do."""
    tokens = _tokens(forced)
    if len(tokens) < 3 or len(set(tokens[1:])) > 1:  # the first may have lost its space
        return None
    word = tokens[-1].removeprefix(" ")
    return tokens[-1] if len(word) > 1 and word.isascii() and word.isalpha() else None


@rule(
    "sampling.token-ban",
    SHOULD,
    "A `logit_bias` of -100 keeps its token out of the answer.",
    why="Words that the application banned reach its users, with no error.",
    source=sources.spec("CreateChatCompletionRequest.logit_bias"),
    stage=Stage.DECODE,
    explained_by=("sampling.logprobs", "sampling.logit-bias"),
    optional=True,
    on=WITH_CHOICES,
)
def token_ban(forced: Exchange, free: Exchange, banned: Exchange) -> Judgement:
    """One id: with a bias of 100, then a dictation of its text without a bias and with -100."""
    token = forced_token(forced)
    if token is None or token not in _tokens(free) or not _tokens(banned):
        return None
    if token in _tokens(banned):
        return Broken(f"no token {shown(token)}", f"the tokens {shown(_tokens(banned))}")
    return HELD
