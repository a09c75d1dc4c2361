import contextlib
import dataclasses

import pytest

from inferproof.chaos.setups import reference
from inferproof.chaos.toxiproxy import Address
from inferproof_planted import start_planted
from inferproof_reference.launch import start_pipeline
from tests.support.faults import Switchboard, job_for, own_gateway_rig


@pytest.fixture(scope="session")
def switchboard():
    return Switchboard()


@pytest.fixture(scope="package")
def shared_gateway(switchboard):
    listen = [Address.local(), Address.local()]
    with (
        start_planted({"base_url": f"http://{listen[0]}/v1"}, dialects=[switchboard.plant]) as proxy,
        own_gateway_rig(proxy.base_url, listen) as rig,
    ):
        yield rig


@pytest.fixture
def gateway(shared_gateway):
    """A plain relay as the user's own gateway. What a test learns about it is forgotten afterwards."""
    return dataclasses.replace(shared_gateway, broken_anyway=set())


@pytest.fixture(scope="package")
def planted_reference(engine, switchboard):
    @contextlib.contextmanager
    def behind_the_switchboard(*arguments):
        with (
            start_pipeline(*arguments) as pipeline,
            start_planted(pipeline.profile, pipeline.env, dialects=[switchboard.plant]) as proxy,
        ):
            yield dataclasses.replace(pipeline, profile=proxy.profile)

    with contextlib.ExitStack() as opened:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reference, "start_pipeline", behind_the_switchboard)
            job = opened.enter_context(job_for(engine.base_url))
            rig = opened.enter_context(reference.reference_rig(job, engine, {}))
        yield rig
