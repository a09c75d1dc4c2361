"""Every defect and dialect, found in the modules of defects/ and dialects/."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable

from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest
from inferproof_planted.hooks import Kind, Plant

# These restyle what the other modules produce, so they stand nearest to the client, in this order.
_OUTERMOST = ("refusals", "chunks", "error_styles", "framing")


@functools.cache
def catalogue(kind: Kind) -> dict[str, Plant]:
    """By name, in the order in which they are layered, from the endpoint outwards."""
    package = importlib.import_module(f"{__package__}.{kind}s")
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    plants: dict[str, Plant] = {}
    for module in sorted(modules, key=lambda name: _OUTERMOST.index(name) if name in _OUTERMOST else -1):
        for value in vars(importlib.import_module(f"{package.__name__}.{module}")).values():
            if isinstance(value, Plant) and plants.setdefault(value.name, value) is not value:
                raise ValueError(f"Two {kind}s are named {value.name}; the second is in {module}.")
    return plants


def select(kind: Kind, wanted: Iterable[str | Plant]) -> list[Plant]:
    """The named plants in layering order, then those given as objects. A string can hold several names with commas."""
    wanted = list(wanted)
    names = [
        name.strip().lower().replace("_", "-") for text in wanted if isinstance(text, str) for name in text.split(",")
    ]
    known = catalogue(kind) if names else {}
    for name in names:
        if name not in known:
            fix = f"{suggest(name, list(known))} `inferproof serve --list-plants` shows them all."
            raise ConfigError(f"There is no {kind} of this name.", got=repr(name), fix=fix)
    return [plant for name, plant in known.items() if name in names] + [
        plant for plant in wanted if isinstance(plant, Plant)
    ]
