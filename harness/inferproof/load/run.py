"""Running a load for a job."""

import contextlib

from inferproof.job import Job
from inferproof.load.locust_process import INTERRUPT_GRACE_S, headless_run
from inferproof.load.workload.choosing import choose_scenario
from inferproof.load.workload.planning import announce, make_plan
from inferproof.load.workload.scenario import Scenario
from inferproof.results.load import LoadResult
from inferproof_base.errors import SetupError

_SLOW_TOKEN_S = 0.03
_USERS_ON_A_SLOW_ENGINE = 4


def run_load(
    job: Job,
    scenario: Scenario | None = None,
    *,
    processes: int = 1,
    share: float = 1.0,
    metrics_url: str | None = None,
) -> LoadResult:
    """Sets `job.report.load`, on an interrupt too. Without a scenario: a short one that suits any engine.

    `share` is the part of a hard budget that the load may use.
    """
    if metrics_url:
        job.target.profile = job.target.profile.model_copy(update={"metrics_url": metrics_url})
    plan = make_plan(job, scenario or choose_scenario({"scenario": "quick"}), share=share)
    if scenario is None and plan.manners[0].itl_s > _SLOW_TOKEN_S:
        plan.scenario = plan.scenario.model_copy(update={"users": _USERS_ON_A_SLOW_ENGINE})
    announce(plan, job)
    with headless_run(job, plan, processes) as run:
        try:
            ending = run.wait()
        except KeyboardInterrupt:
            if run.handover.status.exists():  # else it has sent nothing yet
                run.stop(INTERRUPT_GRACE_S)
                with contextlib.suppress(SetupError):
                    job.report.load = run.wait(INTERRUPT_GRACE_S + 15).result
            raise
    job.report.load = ending.result
    if ending.problems or ending.result is None:
        raise SetupError("\n".join(ending.problems))
    return ending.result
