"""The rules that one exchange can settle, though no check of ours chose its request."""

from collections.abc import Callable, Iterator
from functools import cache
from inspect import signature
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.rules.catalogue import all_rules, universal_rules
from inferproof.rules.outcomes import too_long
from inferproof.rules.rule import AnyRule


def _always(_: Exchange) -> bool:
    return True


def _any_format(exchange: Exchange) -> bool:
    return exchange.request.prompt.format is not None


def _json_mode(exchange: Exchange) -> bool:
    """It owes JSON only to a prompt that asks for JSON."""
    prompt = exchange.request.prompt
    return prompt.format is not None and prompt.format.schema is None and "json" in prompt.text.lower()


def _strict_schema(exchange: Exchange) -> bool:
    wanted = exchange.request.prompt.format
    return wanted is not None and wanted.schema is not None and wanted.strict


def _lax_schema(exchange: Exchange) -> bool:
    wanted = exchange.request.prompt.format
    return wanted is not None and wanted.schema is not None and not wanted.strict


# Beside the universal rules: those that a check applies only to a certain kind of call. Root causes come first.
_WHERE_ASKED: dict[str, Callable[[Exchange], bool]] = {
    "context-window.refused-before-stream": too_long,
    "context-window.error-code": too_long,
    "structured-output.in-content": _any_format,
    "structured-output.json-object": _json_mode,
    "structured-output.object": _json_mode,
    "structured-output.schema": _strict_schema,
    "structured-output.lax-schema": _lax_schema,
    "streaming.official-client": _always,
    "responses.official-client": _always,
    "messages.official-client": _always,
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
        elif request.route in rule.routes and _WHERE_ASKED[rule.id](exchange):
            wanted = signature(rule.judge).parameters
            yield rule, {name: value for name, value in _CAUTIOUS_FACTS.items() if name in wanted}
