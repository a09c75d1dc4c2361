"""Steady traffic while something else is done to the target."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from inferproof.job import Job
from inferproof.load.locust_process import headless_run
from inferproof.load.outcome import Outcome
from inferproof.load.workload.planning import make_plan
from inferproof.load.workload.scenario import Calls, Lengths, Scenario
from inferproof.results.load import LoadResult
from inferproof_base.errors import SetupError

_START_TIMEOUT_S = 60.0


class Traffic:
    def __init__(self, file: Path) -> None:
        self._file, self._position = file, 0
        self._outcomes: list[Outcome] = []
        self.result: LoadResult | None = None  # once the block has been left

    def outcomes(self) -> list[Outcome]:
        """The calls that have ended so far, with their times on the monotonic clock."""
        if self._file.exists():
            with self._file.open("rb") as file:
                file.seek(self._position)
                *lines, rest = file.read().split(b"\n")
                self._position = file.tell() - len(rest)
            self._outcomes += [Outcome(*json.loads(line)) for line in lines]
        return list(self._outcomes)


@contextlib.contextmanager
def background_load(
    job: Job,
    *,
    users: int = 4,
    think_s: float = 0.0,
    timeout_s: float = 10.0,
    longest_s: float = 60.0,
) -> Iterator[Traffic]:
    """Entered once a call has ended. Leaving waits for the calls in flight. The job's report is left alone."""
    calls = Calls(prompt_tokens=Lengths(mean=64), output_tokens=Lengths(mean=16))
    scenario = Scenario(name="background", users=users, think_s=think_s, duration_s=longest_s, calls=[calls])
    plan = make_plan(job, scenario)
    plan.timeout_s = timeout_s
    with headless_run(job, plan, keep_outcomes=True) as run:
        traffic = Traffic(run.handover.outcomes)
        run.child.wait_until(lambda: bool(traffic.outcomes()), _START_TIMEOUT_S + timeout_s)
        yield traffic
        run.stop(timeout_s + 1)
        summary = run.wait(timeout_s + _START_TIMEOUT_S)
        traffic.outcomes()
    traffic.result = summary.result
    if summary.problems:
        raise SetupError("\n".join(summary.problems))
