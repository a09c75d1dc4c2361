"""Any endpoint, with faults on our own side of the link only."""

import contextlib
from collections.abc import Iterator

from inferproof.chaos.rig import Promises, Rig
from inferproof.chaos.setups.wiring import Wiring
from inferproof.job import Job
from inferproof.wire.client import DEFAULT_TIMEOUT_S


@contextlib.contextmanager
def remote_rig(job: Job) -> Iterator[Rig]:
    _ = job.preflight
    with Wiring(job.progress) as wiring:
        link, caller = wiring.client_link(job, upstream=None)
        promises = Promises(deadline_s=job.target.profile.timeout_s or DEFAULT_TIMEOUT_S)
        yield Rig("remote", job, caller, {"client-gateway": link}, promises)
