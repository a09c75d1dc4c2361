"""Log probabilities, on chat and on the legacy route."""

import math
import re
from dataclasses import dataclass
from typing import Any

from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.scope import is_completion
from inferproof.vocabulary import Stage
from inferproof.wire.exchange import CHAT, Exchange
from inferproof.wire.reply import Choice
from inferproof.wire.values import as_dict, as_int, as_list

_ROUNDING = 1e-3
_PRECISION = 0.05  # of 16-bit arithmetic
_IMPOSSIBLE, _ANY_NUMBER = -9999.0, 1000
_LETTERS = re.compile("[A-Za-z0-9]")  # how a token spells anything else depends on the tokenizer


@dataclass(frozen=True)
class _Entry:
    token: Any
    logprob: Any
    alternatives: list[tuple[Any, Any]]


@universal_rule(
    "sampling.logprobs",
    MUST,
    "Accepted `logprobs` give an entry for each token of the text, with no more alternatives than were asked for.",
    why="Confidence scores and evaluations are computed from them, and crash or mislead when entries are missing.",
    source=sources.spec("ChatCompletionTokenLogprob"),
    stage=Stage.DECODE,
    explained_by=("sampling.shape", "streaming.chunk-shape", "streaming.new-text", "sampling.control-tokens"),
    optional=True,
)
def logprobs(exchange: Exchange) -> Judgement:
    spoken = _entries_by_choice(exchange)
    on_chat = exchange.request.path == CHAT
    alternatives = as_int(exchange.request.json.get("top_logprobs" if on_chat else "logprobs"))
    for choice, entries in spoken:
        # The specification gives `top_logprobs` no default. The legacy route also lists the chosen token.
        most = _ANY_NUMBER if alternatives is None else alternatives if on_chat else alternatives + 1
        if broken := _uncovered(exchange, choice, entries) or _misshapen(entries, most):
            return broken
        if alternatives and not any(entry.alternatives for entry in entries):
            return Broken(f"up to {alternatives} alternatives for each token", "none for any token")
    return HELD if spoken else None


@universal_rule(
    "sampling.logprobs-agree",
    SHOULD,
    "A token and its alternatives come from one distribution.",
    why="Placeholders, raw logits, or the alternatives of another position give confidence scores that mean nothing.",
    source=sources.spec("ChatCompletionTokenLogprob", derived=True),
    stage=Stage.DECODE,
    explained_by=("sampling.logprobs",),
    optional=True,
)
def logprobs_agree(exchange: Exchange) -> Judgement:
    entries = [entry for _, of_choice in _entries_by_choice(exchange) for entry in of_choice]
    telling = [entry for entry in entries if len(entry.alternatives) > 1 and not _misshapen([entry], _ANY_NUMBER)]
    for entry in telling:
        others = [max(logprob, _IMPOSSIBLE) for _, logprob in entry.alternatives]
        if sum(map(math.exp, others)) > 1 + _PRECISION:
            return Broken("probabilities that add up to 1 at most", shown(entry.alternatives))
        if (
            entry.logprob > min(others)
            and _is_plain(entry.token)
            and all(abs(entry.logprob - other) > _PRECISION for other in others)
        ):
            expected = f"{shown(entry.token)}, at {entry.logprob}, among alternatives that are less likely"
            return Broken(expected, shown(entry.alternatives))
    return HELD if telling else None


def _is_plain(token: str) -> bool:
    """Pieces of wide characters all read alike, so a table keyed by text can lose one."""
    return token.isascii() and bool(_LETTERS.search(token))


def _entries_by_choice(exchange: Exchange) -> list[tuple[Choice, list[_Entry]]]:
    """For each choice that owes log probabilities."""
    asked, on_chat = exchange.request.json, exchange.request.path == CHAT
    wanted = asked.get("logprobs") is True if on_chat else as_int(asked.get("logprobs")) is not None
    if not wanted or asked.get("echo") or not is_completion(exchange):
        return []
    spoken = [one for one in exchange.reply.choices if one.text.strip() and one.finish_reason != "content_filter"]
    return [(one, _chat_entries(one) if on_chat else _legacy_entries(exchange, one)) for one in spoken]


def _chat_entries(choice: Choice) -> list[_Entry]:
    def pair(item: object) -> tuple[Any, Any]:
        return as_dict(item).get("token"), as_dict(item).get("logprob")

    return [_Entry(*pair(one), list(map(pair, as_list(as_dict(one).get("top_logprobs"))))) for one in choice.logprobs]


def _legacy_entries(exchange: Exchange, choice: Choice) -> list[_Entry]:
    entries = []
    for part in exchange.reply.entries:
        columns = as_dict(part.get("logprobs")) if (as_int(part.get("index")) or 0) == choice.index else {}
        values, tops = (dict(enumerate(as_list(columns.get(name)))) for name in ("token_logprobs", "top_logprobs"))
        for at, token in enumerate(as_list(columns.get("tokens"))):
            entries.append(_Entry(token, values.get(at), list(as_dict(tops.get(at)).items())))
    return entries


def _uncovered(exchange: Exchange, choice: Choice, entries: list[_Entry]) -> Broken | None:
    if not entries:
        sent = next((part["logprobs"] for part in exchange.reply.entries if part.get("logprobs")), None)
        return Broken(f"logprobs for {shown(choice.text, 60)}", f"no entry in choice {choice.index}: {shown(sent)}")
    cap = exchange.request.cap
    if cap and len(entries) > cap + 1 and not choice.reasoning:
        return Broken(f"at most {cap} entries", str(len(entries)))
    tokens = "".join(str(entry.token) for entry in entries)
    # Entries may also cover reasoning, a stop sequence or the end marker.
    remaining = iter(_LETTERS.findall(tokens))
    if not all(letter in remaining for letter in _LETTERS.findall(choice.text)):
        return Broken(f"entries that spell {shown(choice.text)}", shown(tokens))
    return None


def _misshapen(entries: list[_Entry], most_alternatives: int) -> Broken | None:
    for entry in entries:
        if len(entry.alternatives) > most_alternatives:
            return Broken(f"at most {most_alternatives} alternatives", shown(entry.alternatives))
        for token, logprob in [(entry.token, entry.logprob), *entry.alternatives]:
            if not isinstance(token, str) or type(logprob) not in (int, float) or not logprob <= _ROUNDING:
                return Broken("a token with a logprob of 0 or less", f"{shown(token)} with {shown(logprob)}")
    return None
