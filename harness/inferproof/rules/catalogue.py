"""Every rule, and choosing among them."""

from collections.abc import Collection, Iterable
from functools import cache
from graphlib import TopologicalSorter
from types import ModuleType

from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.clients import all_clients, needs_of, rule_of
from inferproof.rules.rule import AnyRule, Rule
from inferproof.vocabulary import Area
from inferproof_base.discovery import defined_below, defined_in
from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest

Selection = dict[AnyRule, tuple[Route, ...]]  # each rule to test, and on which routes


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
    for name in sorted(wanted - {*rules, *Area, *ROUTES, *all_clients()}):
        advice = suggest(name, list(rules) if "." in name else [*map(str, Area), *all_clients()])
        raise ConfigError(f"{name!r} is neither an area nor a rule.", fix=advice)
    return wanted | {rule_of(name) for name in wanted & all_clients().keys()}


def routes_named(text: str) -> list[str]:
    names = [name.strip() for name in text.lower().split(",") if name.strip()]
    for name in sorted(set(names) - set(ROUTES)):
        raise ConfigError(f"{name!r} is not a route.", fix=f"Choose from {', '.join(ROUTES)}.")
    return names


def _needed_by(clients: list[str]) -> set[tuple[str, str]]:
    forms = [(name, route, form) for name in clients for route, form in all_clients()[name].routes.items()]
    needs = {(need.rule, route) for name, route, _ in forms for need in needs_of(name, route)}
    return needs | {(rule, route) for _, route, form in forms for rule in form.shown}


def select_rules(names: Iterable[str], skip: Iterable[str] = (), routes: Collection[str] = ()) -> Selection:
    """By area or id; all of them when there is no name. A route's name stands for all that is tested on it,
    and a client's, or `clients`, for all that the verdict needs.

    `routes` narrows the choice to the routes of those names.
    """
    wanted, skipped = areas_and_ids(names), areas_and_ids(skip)
    needed = _needed_by([name for name in all_clients() if wanted & {name, Area.CLIENTS}])
    chosen: Selection = {}
    for rule in all_rules().values():
        named = bool(wanted & {rule.id, rule.area})
        allowed = (one for one in rule.routes if one.name not in skipped and (one.name in routes or not routes))
        where = tuple(
            one for one in allowed if named or one.name in wanted or not wanted or (rule.id, one.name) in needed
        )
        routeless = not rule.routes and (named or not (wanted or routes))
        if (where or routeless) and not skipped & {rule.id, rule.area}:
            chosen[rule] = where
    if not chosen:
        options = {"--only": wanted, "--skip": skipped, "--route": routes}
        given = " ".join(f"{name} {','.join(sorted(values))}" for name, values in options.items() if values)
        raise ConfigError("These options leave no rule to test.", got=given, fix="Leave one of them out.")
    return chosen
