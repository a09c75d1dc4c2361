import os
import signal

import hypothesis
import pytest

from inferproof_reference.engines.simulated import start_simulated

pytest_plugins = ["pytester", "tests.support.browser", "tests.support.vllm"]

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    """A developer's own keys and a CI job's summary page stay out of the tests."""
    for name in ("INFERPROOF_API_KEY", "OPENAI_API_KEY", "GITHUB_STEP_SUMMARY"):
        os.environ.pop(name, None)
    # A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _short_spacing(monkeypatch):
    """The targets here are our own, and need no rest between the sends of a flaw."""
    monkeypatch.setattr("inferproof.checks.sender.SPACING_S", 0.01)


@pytest.fixture(autouse=True)
def _fewest_draws(monkeypatch):
    """So that a seed gives the same draws on any machine."""
    monkeypatch.setattr("inferproof.checks.areas.properties._DRAWING_S", 0)


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    with start_simulated(tmp_path_factory.mktemp("engine")) as running:
        yield running


@pytest.fixture(scope="session")
def pipeline(engine, tmp_path_factory):
    from inferproof_reference.launch import start_pipeline

    with start_pipeline(engine, tmp_path_factory.mktemp("pipeline")) as running:
        yield running
