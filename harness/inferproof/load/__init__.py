"""Load with Locust. See docs/load.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inferproof.load.background import background_load
    from inferproof.load.run import run_load

__all__ = ["background_load", "run_load"]
_MODULES = {"background_load": "background", "run_load": "run"}


def __getattr__(name: str) -> Any:
    """Imported on first use, since `inferproof load --help` reads this package's flags."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
