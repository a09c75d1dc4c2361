"""A rule for each agent client: its own requests are served."""

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.routes import ROUTES
from inferproof.clients import Client, all_clients, rule_of
from inferproof.rules.outcomes import judge_served, prompt_tokens
from inferproof.rules.rule import HELD, SHOULD, AnyRule, Broken, Judgement, rule
from inferproof.vocabulary import Stage

_LEAST_TOKENS_A_WORD = 0.8  # these words are a token each; a few tokenizers join some


def _judge(*exchanges: Exchange, step: str, added_words: int = 0) -> Judgement:
    """With `added_words`, the last request is the first at its real size."""
    last = exchanges[-1]
    if last.accepted and last.ending is Ending.LEFT and not last.reply.error:
        return HELD
    if last.accepted and not last.ok:
        return Broken(f"a whole reply to {step}", last.summary(), kind=f"the reply to {step} breaks")
    if (served := judge_served(last, step)) != HELD or not added_words:
        return served
    before, after = prompt_tokens(exchanges[0]), prompt_tokens(last)
    if before and after and before < after < before + _LEAST_TOKENS_A_WORD * added_words:
        expected = f"about {added_words:,} more prompt tokens for as many words of instructions and tools"
        return Broken(expected, f"{before:,}, then {after:,}", kind="a long request is cut")
    return HELD


def _rule(client_id: str, client: Client) -> AnyRule:
    long = ", and a first request of its real size is read whole" * any(one.size for one in client.routes.values())
    return rule(
        rule_of(client_id),
        SHOULD,
        f"A tool loop in the form that {client.name} sends is served or clearly refused{long}.",
        why="The client fails on its first call or after its first tool, or works from half of its instructions.",
        source=f"What {client.name} {client.version} sends with its default settings",
        stage=Stage.GATEWAY,
        optional=True,
        on=tuple(ROUTES[name] for name in client.routes),
    )(_judge)


BY_CLIENT = {client_id: _rule(client_id, client) for client_id, client in all_clients().items()}
globals().update(BY_CLIENT)  # rules are found among a module's names
