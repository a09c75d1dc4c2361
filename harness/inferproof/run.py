"""The main job: every part in turn, under one budget, into one report."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from inferproof.chaos import run_chaos
from inferproof.checks.suite import run_checks
from inferproof.job import Job
from inferproof.load import run_load
from inferproof.rules.rule import AnyRule
from inferproof.stages import run_stages

if TYPE_CHECKING:
    from inferproof_reference.engines import RunningEngine


def run_parts(
    job: Job, parts: Collection[str], rules: Sequence[AnyRule], *, thorough: bool, engine: "RunningEngine | None"
) -> None:
    """`engine` is what stands behind the target, when that is the reference pipeline."""
    metrics_url = engine.base_url.removesuffix("/v1") + "/metrics" if engine and engine.child else None
    steps: dict[str, Callable[[], object]] = {
        "check": lambda: run_checks(job, rules, thorough=thorough),
        "load": lambda: run_load(job, metrics_url=metrics_url),
        "chaos": lambda: run_chaos(job, engine=engine),
        "stages": lambda: run_stages(job),
    }
    if engine:
        steps["chaos"] = steps.pop("chaos")  # last, because it kills the engine
    with job.part("connect"):
        _ = job.contact
    if job.report.problems:
        return
    chosen = [name for name in steps if name in parts]
    for number, name in enumerate(chosen, 1):
        job.progress.note(f"Part {number} of {len(chosen)}: {name}")
        with job.part(name):
            steps[name]()
