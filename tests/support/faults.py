"""Running fault scenarios in this process, against a gateway whose behaviour a test can switch."""

import contextlib
import dataclasses

from inferproof.chaos.scenario import Scenario, find_scenarios
from inferproof.chaos.setups.gateway import gateway_rig
from inferproof.job import Job
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_planted import CHAT, dialect


class Switchboard:
    """A plant that acts as whichever other plant is chosen, so that one rig serves many tests."""

    def __init__(self):
        self._chosen, self._state = None, {}

        @dialect.around(on=CHAT)
        async def switched(call):
            """Acts as the chosen plant."""
            if self._chosen is None:
                return await call.forward()
            return await self._chosen.handle(dataclasses.replace(call, state=self._state))

        self.plant = switched

    @contextlib.contextmanager
    def acting_as(self, plant, **state):
        self._chosen, self._state = plant, state
        try:
            yield
        finally:
            self._chosen = None


def job_for(base_url, env=None, **profile):
    return Job(Target(Profile(base_url=base_url, **profile), env or {}), budget=Budget(10**7, 10**5))


@contextlib.contextmanager
def own_gateway_rig(base_url, listen, **profile):
    """With promises short enough for a test."""
    with job_for(base_url, model="any-model/v2", **profile) as job, gateway_rig(job, listen, None) as rig:
        rig.promises = dataclasses.replace(rig.promises, keep_alive_within_s=1.5, slots_within_s=0.3)
        yield rig


def scenario(name=None, **tables):
    """A shipped scenario with some tables replaced, or one made of these tables alone."""
    shipped = find_scenarios([name])[0].model_dump(by_alias=True, exclude_unset=True) if name else {}
    return Scenario.model_validate(shipped | tables)


def broken(result):
    return {finding.id: str(finding.verdict) for finding in result.findings}


def explained(result):
    findings = [f"{one.id}: expected {one.finding.expected}; got {one.finding.got}" for one in result.findings]
    return f"{result.id} is {result.verdict}: {result.reason or findings}"
