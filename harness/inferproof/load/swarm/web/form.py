"""The form that starts a run: what it may set, and its errors in its own words."""

import math
import re
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from locust.util.timespan import parse_timespan

from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof.load.swarm.hosts import find_target
from inferproof.load.workload.choosing import choose_scenario, shipped_scenarios
from inferproof.load.workload.planning import DEFAULT_DURATION_S
from inferproof.load.workload.scenario import Scenario
from inferproof_base.errors import ConfigError

FIELDS = (*(flag.name for flag in WORKLOAD_FLAGS if flag.in_form), "model")
LOCUST_FIELDS = ("user_count", "spawn_rate", "host", "run_time", "profile")
_LABELS = {"users": "Number of users", "duration": "Run time", "host": "Host"} | {
    name.replace("_", "-"): name.replace("_", " ").title() for name in FIELDS
}
_SEARCH_STEPS = 10


def in_form_words(message: str) -> str:
    """With the form's labels in place of the flags that they stand for."""
    labelled = re.sub(r"--([a-z-]+)", lambda flag: f"“{_LABELS[flag[1]]}”" if flag[1] in _LABELS else flag[0], message)
    return labelled.replace("The command line", "The form")


def read_form(form: Mapping[str, str], options: Namespace) -> dict[str, Any]:
    """The options that the form sets. The Edit form has no host and no run time."""
    values: dict[str, Any] = {name: form[name].strip() for name in (*FIELDS, "host") if name in form}
    flags = {flag.name: values.get(flag.name, getattr(options, flag.name)) for flag in WORKLOAD_FLAGS}
    values["num_users"] = choose_scenario({"users": form.get("user_count") or "0"}).users
    try:
        values["spawn_rate"] = float(form.get("spawn_rate", ""))
    except ValueError:
        values["spawn_rate"] = math.nan
    if not 0 < values["spawn_rate"] < math.inf:
        raise ConfigError("“Ramp up” must be a number above 0.", got=repr(form.get("spawn_rate")))
    if "host" in form:
        find_target(values["host"])
        values["run_time"] = flags["duration"] = _seconds(form.get("run_time", "").strip())
    choose_scenario(flags)
    return values


def _seconds(text: str) -> int | None:
    try:
        return parse_timespan(text) if text else None
    except ValueError:
        raise ConfigError("“Run time” is not a time.", got=repr(text), fix="Write it as 90, 3m or 1h20m.") from None


def scenario_choices(options: Namespace) -> dict[str, dict[str, Any]]:
    """What the form says of each scenario, and fills in for it. A file is named on the command line only."""
    choices = {}
    for name in dict.fromkeys([options.scenario, *shipped_scenarios()]):
        try:
            scenario = choose_scenario({"scenario": name})
        except ConfigError as error:
            choices[name] = {"description": str(error), "run_time": ""}
        else:
            run_time = options.run_time or (None if options.requests else _usual_length_s(scenario))
            unused = " It takes no number of users from this form." if scenario.rate or scenario.capacity else ""
            choices[name] = {"description": scenario.description + unused, "run_time": str(run_time or "")}
    return choices


def _usual_length_s(scenario: Scenario) -> int | None:
    if scenario.requests and not scenario.duration_s:
        return None
    search = scenario.capacity
    steps_s = search.step_s * (len(search.sweep) or _SEARCH_STEPS) if search else None
    return math.ceil(scenario.duration_s or steps_s or DEFAULT_DURATION_S)
