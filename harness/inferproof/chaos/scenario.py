"""A fault scenario, as data: faults, the traffic that meets them, and what is expected. See docs/chaos.md."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from inferproof.bundled_files import bundled
from inferproof.chaos.faults import Fault, fault_class
from inferproof.chaos.faults.fault import Seconds, canonical
from inferproof.chaos.faults.upstream import Backlog, UpstreamFault
from inferproof.results.faults import Setup
from inferproof_base.errors import ConfigError
from inferproof_base.files import FormatVersion, Settings, load_toml, suggest

MAX_FAULTS = 20


def _as_fault(table: Any) -> Any:
    if isinstance(table, Fault):
        return table
    if not isinstance(table, dict):
        raise ValueError("must be a table. Start it with the line [fault].")
    return fault_class(table).model_validate(table)


class Traffic(Settings):
    calls: int = Field(default=2, ge=1, le=64)  # at once; every second one is streamed, the first included
    stream: bool | None = None
    max_tokens: int | None = Field(default=None, ge=1, le=4096)
    key: Literal["main", "rate-limit"] = "main"
    users: int | None = Field(default=None, ge=1, le=1000)  # of Locust, in the background


class Expectations(Settings):
    """What is left out comes from the set-up."""

    served: bool = False
    statuses: list[Annotated[int, Field(ge=400, le=599)]] = []
    max_attempts: int = Field(default=6, ge=1)
    deadline_s: Seconds | None = None
    stop_within_s: Seconds = 4.0
    recover_within_s: Seconds | None = None


class Scenario(Settings):
    format_version: FormatVersion = 1
    name: str = Field(default="", max_length=100)
    description: str = Field(default="", max_length=500)
    setups: list[Setup] = ["reference", "gateway", "remote"]
    faults: list[Annotated[SerializeAsAny[Fault], BeforeValidator(_as_fault)]] = Field(
        alias="fault", min_length=1, max_length=MAX_FAULTS
    )
    traffic: Traffic = Traffic()
    expect: Expectations = Expectations()
    pipeline: dict[str, Any] = {}  # settings for the reference pipeline, where that is the set-up

    @field_validator("faults", "setups", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @model_validator(mode="after")
    def _faults_combine(self) -> Self:
        if self.faults[-1].keep:
            raise ValueError("the last fault has keep = true, but no later one to overlap with. Remove it.")
        for position, fault in enumerate(self.faults):
            if fault.kind == "flap" and not (fault.for_s or fault.keep):
                raise ValueError("flap needs for_s, the time for which the link comes and goes.")
            acted = [later for later in self.faults[position:] if isinstance(later, UpstreamFault)]
            if fault.keep and isinstance(fault, UpstreamFault) and (len(acted) > 1 or isinstance(fault, Backlog)):
                raise ValueError(f"the upstream acts out one fault at a time. Remove keep from {fault.kind}.")
        return self

    @property
    def goes_last(self) -> bool:
        """A backlog can use up a key's quota, and an engine that was killed comes back cold."""
        return any(
            isinstance(one, Backlog) or (one.link, one.kind) == ("gateway-engine", "kill") for one in self.faults
        )

    def as_toml(self) -> str:
        table: dict[str, Any] = {"format_version": 1}
        table |= self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        table.pop("name", None)
        plain = [key for key, value in table.items() if key != "fault" and not isinstance(value, dict)]
        lines = [tomli_w.dumps({key: table.pop(key) for key in plain})]
        lines += ["[[fault]]\n" + tomli_w.dumps(fault) for fault in table.pop("fault")]
        return "\n".join([*lines, tomli_w.dumps(table)]).rstrip() + "\n"


def shipped_files() -> dict[str, Path]:
    paths = sorted(bundled("scenarios").glob("*.toml"))
    return {path.stem: path for path in paths if not path.stem.startswith("load-")}


def load_scenario(path: Path) -> Scenario:
    scenario = load_toml(path, Scenario)
    return scenario.model_copy(update={"name": scenario.name or path.stem})


def default_scenarios() -> list[Scenario]:
    return sorted(map(load_scenario, shipped_files().values()), key=lambda scenario: scenario.goes_last)


def find_scenarios(names: Iterable[str]) -> list[Scenario]:
    """Each name is a file, or a shipped scenario."""
    shipped, found = shipped_files(), {}
    for name in names:
        path = Path(os.path.expanduser(name))
        if not os.path.isfile(path) and not name.lower().endswith(".toml"):
            if canonical(name) not in shipped:
                advice = suggest(canonical(name), list(shipped))
                raise ConfigError("No scenario or file has this name.", got=repr(name), fix=f"{advice} See --list.")
            path = shipped[canonical(name)]
        found[path.resolve()] = load_scenario(path)
    return list(found.values())
