"""What tells one breach of a rule from another: its route and its kind. Both are the same under every seed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.routes import ROUTES
from inferproof.rules.rule import Broken

ANY_ROUTE = "any"  # of evidence that is not about one route
_MODEL_ROUTES = ("chat", "completions", "responses", "messages", "embeddings")
_ROUTES = (*_MODEL_ROUTES, "models", "moderations", "files", "batches")
_CASE_LABELS = ("flaw", "change", "what", "place", "where", "feature", "option")  # facts in which a check names a case
_QUOTED = re.compile(r"""(?<!\w)b?['"\[{(].*['"\]})](?!\w)""", re.S)
_NUMBER = re.compile(r"(?<![\w-])(?<!HTTP )-?\d+(?:[,.]\d+)*(?:e[+-]?\d+)?(?!\w)")
_LONGEST_KIND = 100
_PROMPT = re.compile(r'"(messages|prompt|input)": ?(\[\s*[^\]\s]|"[^"])')
_EMPTY_TURN = re.compile(r'"user", ?"content": ?""')


def route_of(exchanges: Sequence[Exchange]) -> str:
    """The route under test. Where evidence compares chat with another route, chat is the yardstick."""
    names = [exchange.request.route_name for exchange in exchanges]
    if names[:1] == ["chat"]:
        return next((name for name in names if name in _MODEL_ROUTES[1:]), "chat")
    return names[0] if names and names[0] in _ROUTES else ANY_ROUTE


def oddity(body: str, legal: bool) -> int:
    """How far a request is from an everyday call: 0 is a legal one with a prompt, 3 an illegal one without."""
    return 2 * bool(not _PROMPT.search(body) or _EMPTY_TURN.search(body)) + (not legal)


def kind_of(broken: Broken, facts: Mapping[str, Any]) -> str:
    """The rule's own label; else its dialect; else the check's name for the case; else what was expected."""
    label = next((facts[name] for name in _CASE_LABELS if isinstance(facts.get(name), str)), None)
    kind = broken.kind or (broken.tolerance and broken.tolerance.value) or label or _without_values(broken.expected)
    return " ".join(kind.replace("`", "").replace('"', "'").split())[:_LONGEST_KIND].rstrip()


def _without_values(expected: str) -> str:
    """Quotations and numbers change with the seed and with the model's words."""
    return _NUMBER.sub("N", _QUOTED.sub("X", expected))


def route_order(route: str) -> tuple[int, str]:
    """The most used first."""
    return list(ROUTES).index(route) if route in ROUTES else len(ROUTES), route
