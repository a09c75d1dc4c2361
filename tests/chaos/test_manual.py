"""docs/chaos.md says what the code does, and its examples run."""

import re
from pathlib import Path

from inferproof.chaos.faults import KINDS
from inferproof.chaos.scenario import Expectations, Traffic, load_scenario

MANUAL = (Path(__file__).parents[2] / "docs" / "chaos.md").read_text()


def _example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


def test_every_kind_and_key_is_listed():
    names = {*KINDS, *(key for kind in KINDS.values() for key in kind.model_fields)}
    names |= {f"traffic.{key}" for key in Traffic.model_fields} | {f"expect.{key}" for key in Expectations.model_fields}
    assert [name for name in names if f"`{name}" not in MANUAL] == []


def test_the_scenario_loads(tmp_path):
    (tmp_path / "example.toml").write_text(_example("toml"))
    assert len(load_scenario(tmp_path / "example.toml").faults) == 2


def test_the_fixture_example_passes(inferproof_faults):
    example = {}
    exec(_example("python"), example)
    tests = [test for name, test in example.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test(inferproof_faults)
