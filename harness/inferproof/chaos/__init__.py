"""Chaos: break a link with Toxiproxy, record both sides, and judge what the client was told."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inferproof.chaos.scenario import Scenario
    from inferproof.chaos.toxiproxy import Address
    from inferproof.job import Job
    from inferproof_reference.engines import RunningEngine

DEFAULT_SCHEDULES = 2


def run_chaos(
    job: "Job",
    *,
    engine: "RunningEngine | None" = None,
    listen: "Sequence[Address]" = (),
    engine_url: str | None = None,
    scenarios: "Sequence[Scenario] | None" = None,
    schedules: int | None = None,
) -> None:
    """Fill `job.report.faults`.

    With `engine`, on a reference pipeline of its own in front of that engine, whose process it may pause and restart.
    With `listen` or `engine_url`, `job.target` is the user's gateway. Otherwise only our side of its link is broken.
    Without `scenarios`, the shipped ones that the set-up allows are run, and then some generated schedules.
    """
    from inferproof.chaos.campaign import Campaign

    count = (0 if scenarios else DEFAULT_SCHEDULES) if schedules is None else schedules
    Campaign(job, engine, listen, engine_url).run(scenarios, count)
