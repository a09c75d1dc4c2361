"""Locust as a child process. It patches whatever imports it, so it never runs in ours."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from inferproof.bundled_files import bundled
from inferproof.job import Job
from inferproof.load.handover import FOLDER_VARIABLE, PROFILE_VARIABLE, Handover, RunSummary
from inferproof.load.workload.plan import Plan
from inferproof.results.load import LoadResult
from inferproof.target import Target
from inferproof_base.files import write_text
from inferproof_base.processes import Child, free_port

INTERRUPT_GRACE_S = 2.0
_POLL_S = 0.25


def start_locust(
    target: Target, arguments: Sequence[str], workers: int, log: Path, env: Mapping[str, str] | None = None
) -> Child:
    """With no workers, the one process does it all."""
    locustfile = str(bundled("locustfile.py"))
    command = [sys.executable, "-P", "-m", "inferproof.load.locust_main", "-f", locustfile, *arguments]
    if workers:
        port = str(free_port())
        command += ["--processes", str(workers), "--master-bind-port", port, "--master-port", port]
        command += ["--master-host", "127.0.0.1", "--master-bind-host", "127.0.0.1"]
    profile = {PROFILE_VARIABLE: target.profile.model_dump_json(exclude_unset=True)}
    return Child("Locust", command, log, {target.key_variable: ""} | dict(target.env) | profile | dict(env or {}))


class HeadlessRun:
    def __init__(self, job: Job, child: Child, handover: Handover) -> None:
        self._job, self.child, self.handover = job, child, handover

    def stop(self, grace_s: float) -> None:
        write_text(self.handover.stop, str(grace_s))

    def wait(self, timeout_s: float = float("inf")) -> RunSummary:
        given_up_s, handover = time.monotonic() + timeout_s, self.handover
        while self.child.running and not handover.summary.exists() and time.monotonic() < given_up_s:
            if handover.status.exists():
                self._job.progress.status(handover.status.read_text())
            time.sleep(_POLL_S)
        if handover.summary.exists():
            return RunSummary.model_validate_json(handover.summary.read_bytes())
        problem = "Locust ended before the load did."
        result = None
        if handover.checkpoint.exists():
            result = LoadResult.model_validate_json(handover.checkpoint.read_bytes())
            problem += f" The figures are those of the first {result.duration_s:.0f} s; the spend is complete."
        log = self.child.log_tail()
        return RunSummary(result=result, problems=[f"{problem} Its log ends:\n{log}" if log else problem])


@contextlib.contextmanager
def headless_run(job: Job, plan: Plan, processes: int = 1, *, keep_outcomes: bool = False) -> Iterator[HeadlessRun]:
    users = plan.scenario.users or processes
    arguments = ["--headless", "--only-summary", "--loglevel", "ERROR", "--host", "", f"-u{users}", f"-r{users}"]
    with tempfile.TemporaryDirectory(prefix="inferproof-load-") as folder:
        handover = Handover(Path(folder))
        write_text(handover.plan, plan.model_dump_json())
        if keep_outcomes:
            handover.outcomes.touch()
        job.progress.status("Starting Locust")
        log = handover.folder / "locust.log"
        workers = min(processes, users) if processes > 1 else 0
        child = start_locust(job.target, arguments, workers, log, {FOLDER_VARIABLE: folder})
        run = HeadlessRun(job, child, handover)
        try:
            yield run
        finally:
            child.stop(grace_s=0)  # it has handed over all that it had
            job.budget.add(
                *handover.spent(), extra_requests=plan.max_requests is None, extra_tokens=plan.max_tokens is None
            )
