"""Locust traffic that runs from before a scenario's first fault until its recovery."""

import contextlib
import time
from collections.abc import Iterator

from inferproof.chaos.history import History
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.job import Job
from inferproof.load.background import background_load
from inferproof.target import Target

_STEADY_S = 0.8
_THINK_S = 0.15  # or the users would spend the budget on a link that fails at once


@contextlib.contextmanager
def under_load(rig: Rig, scenario: Scenario, history: History, timeout_s: float) -> Iterator[None]:
    if not scenario.traffic.users:
        yield
        return
    target = rig.job.target
    base_url = target.profile.base_url
    if target.is_loopback and target.base_url.startswith("http://"):  # elsewhere Locust would send the wrong Host
        base_url = base_url.replace(
            target.base_url.split("/")[2], str(rig.links["client-gateway"].proxies[0].listen), 1
        )
    profile = target.profile.model_copy(update={"base_url": base_url, "model": target.model})
    longest_s = 60 + 3 * timeout_s + sum(fault.for_s or timeout_s for fault in scenario.faults)
    route = rig.job.capabilities().route
    with Job(Target(profile, target.env), budget=rig.job.budget, seed=rig.job.seed, routes=[route.name]) as job:
        users = scenario.traffic.users
        with background_load(job, users=users, think_s=_THINK_S, timeout_s=timeout_s, longest_s=longest_s) as traffic:
            time.sleep(_STEADY_S)
            yield
        history.load = traffic.result
        history.served |= {one.request_id: one.ended_s for one in traffic.outcomes() if one.ok and one.request_id}
