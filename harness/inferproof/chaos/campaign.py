"""A whole chaos run: choosing the set-up, and taking the scenarios through it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from inferproof.chaos.rig import Rig
from inferproof.chaos.runner import run_scenario, run_schedule
from inferproof.chaos.scenario import Scenario, default_scenarios
from inferproof.chaos.schedules import generated_scenarios
from inferproof.chaos.setups.gateway import gateway_rig
from inferproof.chaos.setups.reference import check_overrides, reference_rig
from inferproof.chaos.setups.remote import remote_rig
from inferproof.chaos.toxiproxy import Address
from inferproof.errors import ConfigError
from inferproof.job import Job
from inferproof.results.faults import FaultResult
from inferproof_reference.engines import RunningEngine


@dataclass(frozen=True)
class Campaign:
    job: Job
    engine: RunningEngine | None
    listen: Sequence[Address]
    engine_url: str | None

    def run(self, chosen: Sequence[Scenario] | None, schedules: int) -> None:
        for scenario in chosen or []:
            if self.engine and scenario.pipeline:
                check_overrides(self.engine, scenario.pipeline, scenario.name)
        with self._rig({}) as rig:
            scenarios = [one for one in default_scenarios() if _belongs(one, rig)] if chosen is None else chosen
            for scenario in chosen or []:
                if obstacle := rig.obstacle(scenario):
                    raise ConfigError(f"The scenario {scenario.name} cannot run here.", fix=obstacle)
            generated = list(generated_scenarios(schedules, sorted(rig.links), self.job.seed))
            early = [scenario for scenario in scenarios if chosen or not scenario.goes_last]
            plan = [*early, *generated, *scenarios[len(early) :]]
            results = self.job.report.faults = list[FaultResult]()
            for number, scenario in enumerate(plan, 1):
                self.job.progress.status(f"Chaos {number}/{len(plan)}: {scenario.name}")
                if scenario.pipeline and self.engine:
                    with self._rig(scenario.pipeline) as configured:
                        results.append(run_scenario(configured, scenario))
                else:
                    results.append((run_schedule if scenario in generated else run_scenario)(rig, scenario))

    def _rig(self, overrides: Mapping[str, Any]) -> AbstractContextManager[Rig]:
        if self.engine:
            return reference_rig(self.job, self.engine, overrides)
        if self.listen or self.engine_url:
            return gateway_rig(self.job, self.listen, self.engine_url)
        return remote_rig(self.job)


def _belongs(scenario: Scenario, rig: Rig) -> bool:
    """The reference set-up has every link, so one that is missing there is worth a line in the report."""
    lacks_redis = rig.setup == "reference" and any(fault.link not in rig.links for fault in scenario.faults)
    return lacks_redis or rig.obstacle(scenario) is None
