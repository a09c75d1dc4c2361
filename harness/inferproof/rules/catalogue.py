"""Every rule, and choosing among them."""

from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter
from types import ModuleType

from inferproof.rules.rule import AnyRule, Rule
from inferproof.vocabulary import Area
from inferproof_base.discovery import defined_below, defined_in
from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest


@cache
def all_rules() -> dict[str, AnyRule]:
    rules = sorted(defined_below(Rule, "inferproof.rules"), key=lambda rule: list(Area).index(rule.area))
    return {rule.id: rule for rule in rules}


@cache
def universal_rules() -> tuple[AnyRule, ...]:
    """Root causes come before the rules that they explain."""
    rules = {rule.id: rule for rule in all_rules().values() if rule.universal}
    order = TopologicalSorter({rule.id: rule.explained_by for rule in rules.values()}).static_order()
    return tuple(rules[rule_id] for rule_id in order if rule_id in rules)


def rules_in(*modules: ModuleType) -> tuple[AnyRule, ...]:
    return tuple(defined_in(Rule, *modules))


def areas_and_ids(names: Iterable[str]) -> frozenset[str]:
    """The names as rules and areas spell them."""
    rules = all_rules()
    wanted = frozenset(name.strip().lower().replace("_", "-") for name in names) - {""}
    for name in sorted(wanted - {*rules, *Area}):
        advice = suggest(name, list(rules) if "." in name else [area.value for area in Area])
        raise ConfigError(f"{name!r} is neither an area nor a rule.", fix=advice)
    return wanted


def select_rules(names: Iterable[str], skip: Iterable[str] = ()) -> list[AnyRule]:
    """By area or id; all of them when there is no name."""
    wanted, skipped = areas_and_ids(names), areas_and_ids(skip)
    rules = [rule for rule in all_rules().values() if not wanted or wanted & {rule.id, rule.area}]
    kept = [rule for rule in rules if not skipped & {rule.id, rule.area}]
    if skipped and not kept:
        raise ConfigError("--skip leaves no rule to test.", got=",".join(sorted(skipped)), fix="Skip less.")
    return kept
