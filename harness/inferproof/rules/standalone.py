"""The rules that one exchange can settle, though no check of ours chose its request."""

from collections.abc import Callable, Iterator
from functools import cache
from inspect import signature
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Prompt
from inferproof.rules.catalogue import all_rules, universal_rules
from inferproof.rules.rule import AnyRule


def _any_format(prompt: Prompt) -> bool:
    return prompt.format is not None


def _json_mode(prompt: Prompt) -> bool:
    """It owes JSON only to a prompt that asks for JSON."""
    return prompt.format is not None and prompt.format.schema is None and "json" in prompt.text.lower()


def _strict_schema(prompt: Prompt) -> bool:
    return prompt.format is not None and prompt.format.schema is not None and prompt.format.strict


def _lax_schema(prompt: Prompt) -> bool:
    return prompt.format is not None and prompt.format.schema is not None and not prompt.format.strict


# Beside the universal rules: those that a check applies only to a certain kind of request. Root causes come first.
_WHERE_ASKED: dict[str, Callable[[Prompt], bool]] = {
    "structured-output.in-content": _any_format,
    "structured-output.json-object": _json_mode,
    "structured-output.object": _json_mode,
    "structured-output.schema": _strict_schema,
    "structured-output.lax-schema": _lax_schema,
    "streaming.official-client": lambda prompt: True,
    "responses.official-client": lambda prompt: True,
}
_CAUTIOUS_FACTS = {"thinks": True}  # what a check would have measured, at the value that accuses least


@cache
def standalone_rules() -> tuple[AnyRule, ...]:
    return (*universal_rules(), *(all_rules()[name] for name in _WHERE_ASKED))


def applicable(exchange: Exchange) -> Iterator[tuple[AnyRule, dict[str, Any]]]:
    """Each rule that may judge this exchange, with its facts, in the order in which to apply them."""
    request = exchange.request
    for rule in standalone_rules():
        if rule.universal:
            yield rule, {}
        elif request.route in rule.routes and _WHERE_ASKED[rule.id](request.prompt):
            wanted = signature(rule.judge).parameters
            yield rule, {name: value for name, value in _CAUTIOUS_FACTS.items() if name in wanted}
