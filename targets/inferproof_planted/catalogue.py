"""Every defect and dialect, found in the modules of defects/ and dialects/."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable

from inferproof_base.discovery import defined_in
from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest
from inferproof_planted.hooks import Kind, Plant
from inferproof_planted.stand_ins import STAND_INS

# These restyle what the other modules produce, so they stand nearest to the client, in this order.
_OUTERMOST = ("refusals", "chunks", "error_styles", "framing")


@functools.cache
def catalogue(kind: Kind) -> dict[str, Plant]:
    """By name, in the order in which they are layered, from the endpoint outwards."""
    package = importlib.import_module(f"{__package__}.{kind}s")
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    plants: dict[str, Plant] = {}
    for module in sorted(modules, key=lambda name: _OUTERMOST.index(name) if name in _OUTERMOST else -1):
        for plant in defined_in(Plant, importlib.import_module(f"{package.__name__}.{module}")):
            if plants.setdefault(plant.name, plant) is not plant:
                raise ValueError(f"Two {kind}s are named {plant.name}; the second is in {module}.")
    return plants


def select(kind: Kind, wanted: Iterable[str | Plant]) -> list[Plant]:
    """The named plants in layering order, then those given as objects.

    A string is NAME or NAME@ROUTE, or several of those with commas. A stand-in's name gives all its dialects.
    """
    wanted = list(wanted)
    routes: dict[str, list[str]] = {}
    sets = STAND_INS if kind == "dialect" else {}
    entries = [one.strip().lower() for text in wanted if isinstance(text, str) for one in text.split(",")]
    for entry in (member for one in entries for member in sets.get(one.replace("_", "-"), [one])):
        name, at, route = entry.replace("_", "-").partition("@")
        if name not in catalogue(kind):
            fix = f"{suggest(name, [*catalogue(kind), *sets])} `inferproof serve --list-plants` shows them all."
            raise ConfigError(f"There is no {kind} of this name.", got=repr(name), fix=fix)
        if at:
            catalogue(kind)[name].on(route)
        routes.setdefault(name, []).append(route)
    named = [plant for name, plant in catalogue(kind).items() if name in routes] if routes else []
    placed = [plant if "" in routes[plant.name] else plant.on(*routes[plant.name]) for plant in named]
    return placed + [plant for plant in wanted if isinstance(plant, Plant)]
