"""Finding the records that a package's modules define, so that adding one needs no list to be edited."""

import importlib
import pkgutil
from types import ModuleType
from typing import TypeVar

Record = TypeVar("Record")


def defined_in(kind: type[Record], *modules: ModuleType) -> list[Record]:
    found = {id(value): value for module in modules for value in vars(module).values() if isinstance(value, kind)}
    return list(found.values())


def defined_below(kind: type[Record], package: str) -> list[Record]:
    root = importlib.import_module(package)
    names = sorted(module.name for module in pkgutil.walk_packages(root.__path__, f"{package}."))
    return defined_in(kind, *map(importlib.import_module, names))
