"""Running a load for a job."""

import math

from inferproof.job import Job
from inferproof.load.locust_process import INTERRUPT_GRACE_S, headless_run
from inferproof.load.open_files import most_connections, raise_file_limit
from inferproof.load.workload.choosing import choose_scenario
from inferproof.load.workload.description import announce
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.planning import make_plan
from inferproof.load.workload.scenario import Scenario
from inferproof.results.load import LoadResult
from inferproof_base.errors import SetupError

_SLOW_TOKEN_S = 0.03
_USERS_ON_A_SLOW_ENGINE = 4
_ROOM_TO_SLOW_DOWN = 1.5
_MOST_ADDED_PROCESSES = 8


def run_load(
    job: Job,
    scenario: Scenario | None = None,
    *,
    end_stated: bool = False,
    processes: int | None = None,
    share: float = 1.0,
    metrics_url: str | None = None,
) -> LoadResult:
    """Sets `job.report.load`, on an interrupt too. Without a scenario: a short one that suits any engine.

    `share` is the part of a hard budget that the load may use.
    """
    if metrics_url:
        job.target.profile = job.target.profile.model_copy(update={"metrics_url": metrics_url})
    plan = make_plan(job, scenario or choose_scenario({"scenario": "quick"}), end_stated=end_stated, share=share)
    plan.length_asked &= scenario is not None
    if scenario is None and plan.calibrations[0].itl_s > _SLOW_TOKEN_S:
        plan.scenario = plan.scenario.model_copy(update={"users": _USERS_ON_A_SLOW_ENGINE})
    announce(plan, job)
    with headless_run(job, plan, processes or _enough_processes(job, plan)) as run:
        try:
            summary = run.wait()
        except KeyboardInterrupt:
            if run.handover.status.exists():  # else it has sent nothing yet
                run.stop(INTERRUPT_GRACE_S)
                job.report.load = run.wait(INTERRUPT_GRACE_S + 15).result
            raise
    job.report.load = summary.result
    if summary.problems or summary.result is None:
        raise SetupError("\n".join(summary.problems))
    return summary.result


def _enough_processes(job: Job, plan: Plan) -> int:
    """Each process has an open-file limit of its own."""
    raise_file_limit()
    calls = plan.most_in_flight * (1 if plan.scenario.users else _ROOM_TO_SLOW_DOWN)
    processes = min(math.ceil(calls / most_connections()), _MOST_ADDED_PROCESSES)
    if processes > 1:
        job.progress.note(f"Using {processes} processes: ulimit -n allows each {most_connections():,} calls in flight.")
    return max(processes, 1)
