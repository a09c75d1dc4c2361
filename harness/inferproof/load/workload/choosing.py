"""From a scenario's name or file, and the flags that amend it, to the scenario that runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from inferproof.bundled_files import bundled
from inferproof.load.workload.scenario import EMBEDDINGS, Duration, Rate, Scenario, Seconds, Tokens, Users
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_base.files import load_toml, suggest, validate

DEFAULT_SCENARIO = "chat"
_PREFIX = "load-"
_ORIGIN = "The command line"
_KEYS = {"duration": "duration_s", "warmup": "warmup_s", "think": "think_s"} | {
    name: name for name in ("users", "rate", "arrivals", "requests", "prompts", "prompts_format", "prompts_in_report")
}
_TYPES: dict[str, Any] = {
    "users": Users,
    "rate": Rate,
    "duration": Duration,
    "warmup": Seconds,
    "think": Seconds,
    "requests": PositiveInt,
    "prompt_tokens": Tokens,
    "max_tokens": Tokens,
}
_OPEN_LOOP = ("rate", "ramp_from", "spike", "capacity")


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem.removeprefix(_PREFIX): path for path in sorted(bundled("scenarios").glob(f"{_PREFIX}*.toml"))}


def choose_scenario(flags: Mapping[str, Any]) -> Scenario:
    """`flags` are the command line's, by name; None or an empty text is a flag not given."""
    given = {name: value for name, value in flags.items() if value not in (None, "")}
    given |= {name: _checked(name, given[name]) for name in _TYPES if name in given}
    table = _read(given.get("scenario", DEFAULT_SCENARIO))
    if "sweep" in given:
        if "rate" in given:
            raise ConfigError("--sweep and --rate cannot be combined.", fix="Keep --sweep for users, or --rate.")
        steps = [_checked("users", step.strip(), "sweep") for step in given["sweep"].split(",")]
        capacity = table.get("capacity", {}) | {"of": "users", "sweep": steps}
        table = {key: value for key, value in table.items() if key not in (*_OPEN_LOOP, "users", "duration_s")}
        table["capacity"] = capacity
    if "users" in given and table.get("capacity", {}).get("of") == "users":
        if table["capacity"].get("sweep"):
            raise ConfigError("A sweep has its own numbers of users.", fix="Give them as in --sweep 1,2,4,8.")
        table["capacity"]["first_users"] = given.pop("users")
    elif "users" in given:
        table = {key: value for key, value in table.items() if key not in _OPEN_LOOP}
    elif "rate" in given:
        table.pop("users", None)
    table |= {key: given[name] for name, key in _KEYS.items() if name in given}
    if "objectives" in given:
        stated = table.get("objectives", {})
        if _is_shipped(given):  # a user's limits replace the example's
            stated = {key: value for key, value in stated.items() if key == "percentile"}
        table["objectives"] = stated | _pairs(given["objectives"], "--objectives")
    for name, key in (("prompt_tokens", "prompt_tokens"), ("max_tokens", "output_tokens")):
        if name in given:
            table["calls"] = [calls | {key: given[name]} for calls in table.get("calls", [{}])]
    if routes := given.get("route"):
        if len(routes) > 1:
            raise ConfigError(
                "A load takes one --route.", fix="For several, give each its own [[calls]] in a scenario."
            )
        kinds = table.get("calls", [{}])
        table["calls"] = [
            calls if calls.get("route") == EMBEDDINGS else calls | {"route": routes[0]} for calls in kinds
        ]
    if "prompts_format" in given and not table.get("prompts"):
        raise ConfigError("--prompts-format needs a file.", fix="Give --prompts too.")
    shaped = "spike" in table or "ramp_from" in table
    if _is_shipped(given) and "requests" in given and "duration" not in given and not shaped:
        table.pop("duration_s", None)
    if "arrivals" in given and not (table.get("rate") or "capacity" in table):
        raise ConfigError("--arrivals is for an open loop.", fix="Give --rate too.")
    return validate(table, Scenario, _ORIGIN)


def _checked(name: str, value: Any, flag: str | None = None) -> Any:
    try:
        return TypeAdapter(_TYPES[name]).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Input should").partition(",")[0]
        raise ConfigError(f"--{(flag or name).replace('_', '-')} must{problem}.", got=repr(value)) from None


def amend_profile(target: Target, flags: Mapping[str, Any]) -> Target:
    """The target with the flags that stand for keys of its profile."""
    table = target.profile.model_dump(exclude_unset=True)
    table |= {name: flags[name] for name in ("model", "metrics_url") if flags.get(name)}
    if flags.get("prices"):
        table["prices"] = (table.get("prices") or {}) | _pairs(flags["prices"], "--prices")
    return Target(validate(table, Profile, _ORIGIN), target.env)


def states_an_end(flags: Mapping[str, Any], scenario: Scenario) -> bool:
    """The user, not a shipped file, has said how long the load lasts."""
    in_own_file = not _is_shipped(flags) and bool(scenario.duration_s or scenario.requests)
    return in_own_file or bool(flags.get("duration") or flags.get("requests"))


def _pairs(text: str, flag: str) -> dict[str, str]:
    entries = [entry.partition("=") for entry in text.split(",") if entry.strip()]
    if not all(sign for _, sign, _ in entries):
        raise ConfigError(f"{flag} takes NAME=NUMBER pairs with commas between them.", got=repr(text))
    return {name.strip().lower().replace("-", "_"): value.strip() for name, _, value in entries}


def _is_shipped(flags: Mapping[str, Any]) -> bool:
    return not os.path.isfile(os.path.expanduser(flags.get("scenario") or ""))


def _read(spec: str) -> dict[str, Any]:
    path, shipped = Path(os.path.expanduser(spec)), shipped_scenarios()
    name = spec.strip().lower().removeprefix(_PREFIX)
    if not os.path.isfile(path):
        if name in shipped:
            path = shipped[name]
        elif name in (other.stem for other in bundled("scenarios").glob("*.toml")):
            raise ConfigError(f"{name!r} is a fault scenario.", fix=f"Run: inferproof chaos --scenario {name}")
        elif not name.endswith(".toml"):
            raise ConfigError(
                "The scenario is neither a shipped one nor a file.", got=repr(spec), fix=suggest(name, list(shipped))
            )
    scenario = load_toml(path, Scenario)
    table = scenario.model_dump(exclude_unset=True) | {"name": scenario.name or path.stem.removeprefix(_PREFIX)}
    if scenario.prompts:  # it lies beside the scenario, wherever the command is run
        table["prompts"] = str(path.parent / os.path.expanduser(scenario.prompts))
    return table
