"""The log probabilities of a reply, in one shape for every route."""

from dataclasses import dataclass
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.reply import Choice
from inferproof.api.routes import COMPLETIONS
from inferproof.api.values import as_dict, as_int, as_list
from inferproof.rules.scope import is_completion, may_echo

_COLUMNS = ("token_logprobs", "top_logprobs", "text_offset")


@dataclass(frozen=True)
class Entry:
    token: Any
    logprob: Any
    alternatives: list[tuple[Any, Any]]
    offset: Any = None  # on the legacy route


def in_columns(exchange: Exchange) -> bool:
    """The legacy route has a list for each field, where the others have an object for each token."""
    return exchange.request.route is COMPLETIONS


def entries_by_choice(exchange: Exchange) -> list[tuple[Choice, list[Entry]]]:
    """For each choice that owes log probabilities."""
    if exchange.request.prompt.logprobs is None or may_echo(exchange) or not is_completion(exchange):
        return []
    spoken = [one for one in exchange.reply.choices if one.text.strip() and one.finish_reason != "content_filter"]
    return [(one, entries_of(exchange, one)) for one in spoken]


def entries_of(exchange: Exchange, choice: Choice) -> list[Entry]:
    return legacy_entries(exchange, choice) if in_columns(exchange) else _listed_entries(choice)


def _listed_entries(choice: Choice) -> list[Entry]:
    def pair(item: object) -> tuple[Any, Any]:
        return as_dict(item).get("token"), as_dict(item).get("logprob")

    return [Entry(*pair(one), list(map(pair, as_list(as_dict(one).get("top_logprobs"))))) for one in choice.logprobs]


def legacy_entries(exchange: Exchange, choice: Choice) -> list[Entry]:
    entries = []
    for part in exchange.reply.entries:
        columns = as_dict(part.get("logprobs")) if (as_int(part.get("index")) or 0) == choice.index else {}
        values, tops, offsets = (dict(enumerate(as_list(columns.get(name)))) for name in _COLUMNS)
        for at, token in enumerate(as_list(columns.get("tokens"))):
            entries.append(Entry(token, values.get(at), list(as_dict(tops.get(at)).items()), offsets.get(at)))
    return entries
