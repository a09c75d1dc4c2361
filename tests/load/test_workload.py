import itertools
import random
import shutil
from pathlib import Path
from statistics import fmean, stdev

import pytest

from inferproof.bundled_files import bundled
from inferproof.load.workload.arrivals import arrival_times, mean_rate
from inferproof.load.workload.choosing import choose_scenario, shipped_scenarios, states_an_end
from inferproof.load.workload.scenario import Scenario
from inferproof_base.errors import ConfigError

SAMPLE = Path(__file__).parents[1] / "samples/load-scenario/v1.toml"


def arrivals(duration_s=100, **scenario):
    return list(arrival_times(Scenario(**scenario), scenario["rate"], duration_s, random.Random(1)))


def between(times, start, end):
    return sum(start <= at < end for at in times)


def test_constant_arrivals():
    assert arrivals(1, rate=4) == [0, 0.25, 0.5, 0.75]


def test_poisson_arrivals_have_exponential_gaps_and_the_exact_rate():
    times = arrivals(rate=50, arrivals="Poisson")
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert between(times, 0, 100) == len(times) == 5000
    assert min(gaps) >= 0
    assert stdev(gaps) / fmean(gaps) == pytest.approx(1, abs=0.05)


def test_a_ramp():
    times = arrivals(rate=20, ramp_from=0)
    assert (between(times, 0, 50), len(times)) == (250, 1000)


def test_a_spike():
    times = arrivals(rate=2, spike={"times": 10})
    assert [between(times, *span) for span in ((0, 40), (40, 60), (60, 100))] == [80, 400, 80]
    assert mean_rate(Scenario(rate=2, spike={"times": 10}), 2) == pytest.approx(5.6)


@pytest.mark.parametrize("name", shipped_scenarios())
def test_shipped_scenarios_load_and_state_no_end_for_the_user(name):
    scenario = choose_scenario({"scenario": f"load-{name}"})
    assert (scenario.name, bool(scenario.description)) == (name, True)
    assert not states_an_end({"scenario": name}, scenario)


def test_a_version_1_scenario_opens(tmp_path):
    flags = {"scenario": shutil.copy(SAMPLE, tmp_path)}
    scenario = choose_scenario(flags)
    assert (scenario.rate, scenario.calls[0].prompt_tokens.largest, scenario.objectives.ttft_ms) == (4, 900, 800)
    assert scenario.prompts == str(tmp_path / "prompts.jsonl")
    assert states_an_end(flags, scenario)


def test_flags_amend_a_scenario():
    scenario = choose_scenario({"scenario": "spike", "users": 3, "max_tokens": "7", "objectives": "TTFT-ms = 90"})
    assert (scenario.users, scenario.rate, scenario.spike) == (3, None, None)
    assert (scenario.calls[0].output_tokens.largest, scenario.objectives.latencies) == (7, {"ttft_ms": 90})


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ({"scenario": "poison"}, "Did you mean 'poisson'"),
        ({"scenario": "engine-down"}, "inferproof chaos --scenario engine-down"),
        ({"scenario": str(bundled("scenarios") / "engine-down.toml")}, "inferproof chaos"),
        ({"scenario": "missing.toml"}, "Cannot read missing.toml"),
        ({"rate": "fast"}, "--rate"),
        ({"rate": "nan"}, "--rate"),
        ({"max_tokens": "0"}, "--max-tokens"),
        ({"objectives": "ttft"}, "NAME=NUMBER"),
        ({"objectives": "ttft=5"}, "Did you mean 'ttft_ms'"),
        ({"arrivals": "poisson"}, "--rate"),
    ],
)
def test_bad_flags(flags, advice):
    with pytest.raises(ConfigError, match=advice):
        choose_scenario(flags)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("users = 2\nrate = 3", "Keep one"),
        ("\nprompt_tokens = 5", r"line 2.*under \[\[calls\]\]"),
        ("[[calls]]\nprompt_tokens = { min = 9, max = 3 }", "line 2.*min <= mean <= max"),
        ('[[calls]]\nroute = "embeddings"\nturns = 2', "need route"),
        ("format_version = 2", "Upgrade"),
    ],
)
def test_bad_files(text, advice, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=advice):
        choose_scenario({"scenario": str(tmp_path / "mine.toml")})
