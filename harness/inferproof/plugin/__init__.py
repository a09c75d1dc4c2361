"""Loaded by every pytest run where inferproof is installed, so it imports nothing heavy until it is asked."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from inferproof.plugin import neighbours

if TYPE_CHECKING:
    from inferproof.chaos.fixture import Faults
    from inferproof.job import Job
    from inferproof.plugin.endpoint import Endpoint

_RUN = "inferproof-run"


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("inferproof", "conformance of an OpenAI-compatible endpoint").addoption
    option("--inferproof-target", metavar="TARGET", help="test this base URL, profile or TOML file")
    option("--inferproof-model", metavar="NAME", help="the model (default: the profile's, or the only one served)")
    option("--inferproof-only", default="", metavar="AREA_OR_ID,...", help="these rules alone")
    option("--inferproof-skip", default="", metavar="AREA_OR_ID,...", help="neither send nor judge these")
    option("--inferproof-route", default="", metavar="ROUTE,...", help="chat, completions, responses or messages alone")
    option("--inferproof-seed", type=int, metavar="N", help="repeat an earlier run's choices")
    option("--inferproof-budget-tokens", type=int, metavar="N", help="hard limit on tokens (200,000)")
    option("--inferproof-budget-requests", type=int, metavar="N", help="hard limit on requests (3,000)")
    option("--inferproof-thorough", action="store_true", help="draw five times as many examples")
    option("--inferproof-duration", type=float, metavar="S", help="thorough, and go on drawing examples for this long")
    option("--inferproof-concurrency", type=int, metavar="N", help="the most checks at once (8)")
    option("--inferproof-fail-on", choices=("fail", "warn", "inconclusive"), default="fail", help="the mildest failure")
    option("--inferproof-out", metavar="DIR", help="also write the report there")


def pytest_plugin_registered(plugin_name: str, manager: pytest.PytestPluginManager) -> None:
    if plugin_name == "locust" and isinstance(config := manager.get_plugin("pytestconfig"), pytest.Config):
        neighbours.withdraw_locust_option(config)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    yield
    neighbours.restore_locust_option(early_config, args)


def pytest_runtest_setup(item: pytest.Item) -> None:
    neighbours.suit_hypothesis(item)


def pytest_configure(config: pytest.Config) -> None:
    neighbours.withdraw_locust_fixtures(config)
    if config.getoption("inferproof_target"):
        from inferproof.plugin.session import PytestRun

        config.pluginmanager.register(PytestRun(config), _RUN)


@pytest.fixture(scope="session")
def _inferproof_job(pytestconfig: pytest.Config) -> "Job":
    run = pytestconfig.pluginmanager.get_plugin(_RUN)
    if run is None:
        pytest.skip("needs --inferproof-target")
    job: Job = run.connected_job()
    return job


@pytest.fixture(scope="session")
def inferproof(_inferproof_job: "Job") -> "Endpoint":
    """The endpoint named by --inferproof-target. Its calls share the run's budget."""
    from inferproof.plugin.endpoint import Endpoint

    return Endpoint(_inferproof_job)


@pytest.fixture
def inferproof_faults(request: pytest.FixtureRequest) -> Iterator["Faults"]:
    """Links through Toxiproxy that break on request. Only `link()` without a URL needs --inferproof-target."""
    from inferproof.chaos.fixture import Faults
    from inferproof.chaos.setups.wiring import Wiring
    from inferproof_base.progress import Progress

    with Wiring(Progress()) as wiring:
        yield Faults(wiring, lambda: request.getfixturevalue("_inferproof_job").target)
