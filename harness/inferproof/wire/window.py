"""What an endpoint and its profile say about the context window. Nothing here sends a call."""

import re
from dataclasses import dataclass
from typing import Literal

from inferproof.api.refusal import words_of
from inferproof.api.reply import ApiError
from inferproof.api.values import as_dict, as_int
from inferproof.target import Target
from inferproof.wire.preflight import Preflight

SMALLEST_WINDOW = 16
_CARD_FIELDS = ("max_model_len", "context_window", "context_length", "max_context_length", "max_total_tokens", "n_ctx")
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{1,12})"
_QUOTES = [
    re.compile(wording.replace("N", _NUMBER))
    for wording in (
        r"(?:maximum|max|model's|available|the) (?:context|model) (?:length|window|size)(?: is| of|:)?(?: only)? \(?N",
        r"(?:max_model_len|max_total_tokens|n_ctx|context_window|max input tokens)\W{1,4}N",
        r"N[ -]tokens? context",
        r"maximum prompt length is N",
        r"tokens > N maximum",
        r"max_new_tokens` must be <= N",
        r"maximum number of tokens allowed \(N",
        r"input tokens exceed the configured limit of N",
    )
]


@dataclass(frozen=True)
class Window:
    tokens: int
    source: Literal["profile", "model list", "error message", "search"]


def stated_window(target: Target, preflight: Preflight) -> Window | None:
    """The profile's window, or else the one that /models lists."""
    if target.profile.context_window:
        return Window(target.profile.context_window, "profile")
    listed = listed_window(preflight, target.model)
    return Window(listed, "model list") if listed else None


def listed_window(preflight: Preflight, model: str) -> int | None:
    card = next((card for card in preflight.cards if card.get("id") == model), {})
    sizes = (as_int(place.get(name)) for place in (card, as_dict(card.get("meta"))) for name in _CARD_FIELDS)
    return next((size for size in sizes if size and size >= SMALLEST_WINDOW), None)


def quoted_window(error: ApiError | None) -> int | None:
    """The window that a refusal names, in the wordings that servers are known to use."""
    matches = (quote.search(words_of(error)) for quote in _QUOTES)
    sizes = (int(match[1].replace(",", "")) for match in matches if match)
    return next((size for size in sizes if size >= SMALLEST_WINDOW), None)


def numbers_in(error: ApiError | None) -> list[int]:
    return [int(number.replace(",", "")) for number in re.findall(_NUMBER, words_of(error))]
