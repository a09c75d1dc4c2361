import codecs
from pathlib import Path

import pytest

from inferproof.chaos.faults import KINDS
from inferproof.chaos.scenario import default_scenarios, find_scenarios, load_scenario
from inferproof_base.errors import ConfigError

SAMPLE = Path(__file__).parents[1] / "samples" / "fault-scenario" / "v1.toml"
ENGINE = '[fault]\nlink = "gateway-engine"\n'


def test_the_default_set_has_every_fault_and_every_link():
    scenarios = default_scenarios()
    faults = [fault for scenario in scenarios for fault in scenario.faults]
    assert len(scenarios) >= 25
    assert {fault.kind for fault in faults} == set(KINDS)
    assert {fault.link for fault in faults} == {"client-gateway", "gateway-engine", "gateway-redis"}
    assert all(scenario.description for scenario in scenarios)


def test_version_1_opens_and_survives_being_written_again(tmp_path):
    scenario = load_scenario(SAMPLE)
    assert [fault.kind for fault in scenario.faults] == ["slice", "reset"]
    assert (scenario.traffic.calls, scenario.expect.statuses) == (4, [502, 503])
    (tmp_path / "sliced-then-reset.toml").write_text(scenario.as_toml())
    assert load_scenario(tmp_path / "sliced-then-reset.toml") == scenario


@pytest.mark.parametrize("encode", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encode):
    text = SAMPLE.read_text().replace("\n", " \r\n").replace("kind", "Kind").replace('"mid-stream"', '"Mid_Stream"')
    (tmp_path / "saved.toml").write_bytes(encode(text.replace("for_s", "for-s").replace("[[fault]]", "[[Fault]]")))
    assert load_scenario(tmp_path / "saved.toml") == load_scenario(SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"fault: is required"),
        ('fault = "reset"', r"must be a table"),
        (ENGINE, r"kind is required. Choose from: latency"),
        (ENGINE + 'kind = "blackhole"', r"Did you mean 'black-hole'"),
        (ENGINE + 'kind = "latency"', r"latency_ms: is required"),
        (
            ENGINE + 'kind = "latency"\nlatency = 5',
            r"line 4: fault\[1\].latency: unknown key. Did you mean 'latency_ms'",
        ),
        (ENGINE + 'kind = "latency"\nlatency_ms = -5', r"line 4: .*greater than or equal to 1"),
        (ENGINE + 'kind = "down"\nfor_s = 1e9', r"line 4: .*less than or equal to 600"),
        (ENGINE + 'kind = "down"\nwhen = "later"', r"line 4: .*'mid-stream'"),
        (ENGINE + 'kind = "status"\nstatus = 500\nwhen = "mid-stream"', r"status cannot strike mid-stream"),
        (ENGINE + 'kind = "down"\nkeep = true', r"no later one to overlap"),
        (ENGINE + 'kind = "flap"', r"flap needs for_s"),
        ('[fault]\nlink = "gateway-redis"\nkind = "hang-up"', r"line 2: .*'gateway-engine'"),
        ('[fault]\nlink = "gateway-redis"\nkind = "down"\nreplicas = "one"', r"only gateway-engine has replicas"),
        (ENGINE + 'kind = "down"\n[traffic]\ncalls = 100000', r"line 5: traffic.calls"),
        ("format_version = 2\n" + ENGINE + 'kind = "down"', r"Upgrade inferproof"),
        ('[[fault]]\nlink = "gateway-engine"\nkind = "down"\n' * 21, r"at most 20"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=rf"mine.toml.*{message}"):
        find_scenarios([str(tmp_path / "mine.toml")])


def test_an_unknown_name_gets_a_suggestion():
    assert [scenario.name for scenario in find_scenarios(["Engine_Down", "engine-down"])] == ["engine-down"]
    with pytest.raises(ConfigError, match="Did you mean 'engine-down'"):
        find_scenarios(["engine-dwon"])


def test_a_name_that_starts_with_a_tilde_and_no_user_is_only_a_missing_file():
    with pytest.raises(ConfigError, match="Cannot read ~mine"):
        find_scenarios(["~mine.toml"])
