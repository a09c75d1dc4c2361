"""A whole chaos run: choosing the set-up, and taking the scenarios through it."""

from collections.abc import Sequence
from functools import partial

from inferproof.chaos.confirming import run_scenario
from inferproof.chaos.outcome import NOT_STEADY
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario, default_scenarios
from inferproof.chaos.schedules import run_schedule
from inferproof.chaos.setups.gateway import gateway_rig
from inferproof.chaos.setups.reference import check_overrides, reference_rig
from inferproof.chaos.setups.remote import remote_rig
from inferproof.chaos.toxiproxy import Address
from inferproof.job import Job
from inferproof.results.faults import FaultResult
from inferproof.results.gaps import Gap
from inferproof.vocabulary import Verdict
from inferproof_base.errors import ConfigError
from inferproof_reference.engines import RunningEngine

_DEFAULT_SCHEDULES = 2


def run_chaos(
    job: Job,
    *,
    engine: RunningEngine | None = None,
    listen: Sequence[Address] = (),
    engine_url: str | None = None,
    scenarios: Sequence[Scenario] = (),
    schedules: int | None = None,
) -> None:
    """Fill `job.report.faults`.

    With `engine`, on a reference pipeline of its own in front of that engine, whose process it may pause and restart.
    With `listen` or `engine_url`, `job.target` is the user's gateway. Otherwise only our side of its link is broken.
    Without `scenarios`, the shipped ones that the set-up allows are run, and then some generated schedules.
    """
    if schedules is None:
        schedules = 0 if scenarios else _DEFAULT_SCHEDULES
    if engine:
        for chosen in scenarios:
            if chosen.pipeline:
                check_overrides(engine, chosen.pipeline, chosen.name)
        setup = reference_rig(job, engine, {})
    else:
        setup = gateway_rig(job, listen, engine_url) if listen or engine_url else remote_rig(job)
    with setup as rig:
        for chosen in scenarios:
            if obstacle := rig.obstacle(chosen):
                raise ConfigError(f"The scenario {chosen.name} cannot run here.", fix=obstacle)
        generated = range(1, schedules + 1)  # each is drawn when its turn comes
        plan: list[Scenario | int]
        if scenarios:
            plan = [*scenarios, *generated]
        else:
            shipped = [one for one in default_scenarios() if _belongs(one, rig)]
            plan = sorted([*shipped, *generated], key=lambda one: isinstance(one, Scenario) and one.goes_last)
        job.report.called_route = rig.job.capabilities().route.name
        results = job.report.faults = list[FaultResult]()
        for number, entry in enumerate(plan, 1):
            name = f"schedule-{entry}" if isinstance(entry, int) else entry.name
            job.progress.status(f"Chaos {number}/{len(plan)}: {name}")
            if isinstance(entry, int):
                results.append(run_schedule(entry, sorted(rig.links), job.seed, partial(run_scenario, rig)))
            elif entry.pipeline and engine:
                with reference_rig(job, engine, entry.pipeline) as configured:
                    results.append(run_scenario(configured, entry))
            else:
                results.append(run_scenario(rig, entry))
            result = results[-1]
            blocked = isinstance(entry, Scenario) and rig.obstacle(entry)
            owed = entry in scenarios or (result.reason or "").startswith(NOT_STEADY) or blocked
            if result.verdict is Verdict.INCONCLUSIVE and owed:
                job.report.gaps.append(Gap(cause=f"The scenario {result.id} was not judged.", cure=result.reason or ""))


def _belongs(scenario: Scenario, rig: Rig) -> bool:
    """The reference set-up has every link, so one that is missing there is worth a line in the report."""
    lacks_redis = rig.setup == "reference" and any(fault.link not in rig.links for fault in scenario.faults)
    return lacks_redis or rig.obstacle(scenario) is None
