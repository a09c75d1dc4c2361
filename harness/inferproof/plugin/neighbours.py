"""Locust and Hypothesis come with inferproof, and bring pytest plugins whose defaults get in a project's way."""

from collections.abc import Sequence
from typing import Any

import pytest

_HOST = ("--host", "-H")
_LOCUST_FIXTURES = ("session", "fastsession")


def withdraw_locust_option(config: pytest.Config) -> None:
    """Locust's `--host` makes pytest refuse to start in a project that has one too. pytest has no public way back."""
    parser: Any = config._parser
    for option in [one for one in parser._anonymous.options if set(one.names()) == set(_HOST)]:
        if option.attrs().get("help"):
            continue  # another plugin's, which Locust gave way to
        parser._anonymous.options.remove(option)
        if action := getattr(option, "_action", None):  # since pytest 9 it is in argparse at once
            parser.optparser._handle_conflict_resolve(action, [(name, action) for name in _HOST])
        vars(config.option).pop("host", None)
        _destinations(config).update(dict.fromkeys(_HOST, "locust_host"))
        config.option.locust_host = None  # which its fixtures read


def restore_locust_option(config: pytest.Config, arguments: Sequence[str]) -> None:
    """Where the command line has the option and the project has not claimed it, it is meant for Locust."""
    locust: Any = config.pluginmanager.get_plugin("locust")
    unclaimed = all(_destinations(config).get(name) == "locust_host" for name in _HOST)
    if locust and unclaimed and any(word.partition("=")[0] == "--host" or word[:2] == "-H" for word in arguments):
        locust.pytest_addoption(config._parser)


def _destinations(config: Any) -> dict[str, str]:
    found: dict[str, str] = (config._parser if hasattr(config._parser, "_opt2dest") else config)._opt2dest
    return found


def withdraw_locust_fixtures(config: pytest.Config) -> None:
    """A conftest's `session` overrides Locust's, but another plugin's does so only by the luck of the load order."""
    locust = config.pluginmanager.get_plugin("locust")
    others = [plugin for plugin in config.pluginmanager.get_plugins() if plugin is not locust]
    for name in _LOCUST_FIXTURES if locust else ():
        if any(type(getattr(plugin, name, None)) is type(getattr(locust, name, ...)) for plugin in others):
            delattr(locust, name)


def suit_hypothesis(item: pytest.Item) -> None:
    """A call to an endpoint takes longer than Hypothesis expects, and links may be shared among the examples."""
    test, fixtures = getattr(item, "function", None), getattr(item, "fixturenames", ())
    stated = getattr(test, "_hypothesis_internal_use_settings", None)
    if stated is None or not ("inferproof" in fixtures or "inferproof_faults" in fixtures):
        return
    from hypothesis import HealthCheck, settings

    waived = [HealthCheck.too_slow, *[HealthCheck.function_scoped_fixture] * ("inferproof_faults" in fixtures)]
    deadline = None if stated.deadline == settings.get_profile("default").deadline else stated.deadline
    suited = settings(stated, deadline=deadline, suppress_health_check=[*stated.suppress_health_check, *waived])
    vars(test)["_hypothesis_internal_use_settings"] = suited
