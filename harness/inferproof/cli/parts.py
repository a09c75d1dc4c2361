"""The main job: every part in turn, under one budget, into one report."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from inferproof.chaos.run import run_chaos
from inferproof.checks.suite import run_checks
from inferproof.job import Job
from inferproof.load.run import run_load
from inferproof.rules.catalogue import Selection
from inferproof.stages.run import run_stages

if TYPE_CHECKING:
    from inferproof_reference.engines import RunningEngine

_TOKENS_FOR_A_PART = 10_000
_LOAD_SHARE = 0.4  # of what the checks leave of the budget: a fast target would take all that there is


def run_parts(
    job: Job,
    parts: Collection[str],
    rules: Selection,
    *,
    engine: "RunningEngine | None",
    upstream: Job | None = None,
) -> None:
    """`engine` is what stands behind the target, when that is the reference pipeline; `upstream`, when it is not."""
    metrics_url = engine.base_url.removesuffix("/v1") + "/metrics" if engine and engine.child else None
    share = _LOAD_SHARE if "chaos" in parts or "stages" in parts else 1.0
    steps: dict[str, Callable[[], object]] = {
        "check": lambda: run_checks(job, rules, upstream=upstream),
        "load": lambda: run_load(job, share=share, metrics_url=metrics_url),
        "chaos": lambda: run_chaos(job, engine=engine),
        "stages": lambda: run_stages(job),
    }
    if engine:
        steps["chaos"] = steps.pop("chaos")  # last, because it kills the engine
    with job.part("connect"):
        _ = job.preflight
    if job.report.problems:
        return
    chosen = [name for name in steps if name in parts]
    for number, name in enumerate(chosen, 1):
        job.progress.note(f"Part {number} of {len(chosen)}: {name}")
        job.kept_tokens = _TOKENS_FOR_A_PART * (len(chosen) - number)
        with job.part(name):
            steps[name]()
