"""The links that the set-ups are made of. Each is closed, with its processes, when the stack is."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from inferproof.chaos.binary import toxiproxy_binary
from inferproof.chaos.caller import Caller
from inferproof.chaos.detour import first_hop
from inferproof.chaos.faults import Link, Program
from inferproof.chaos.toxiproxy import Address, Proxy
from inferproof.chaos.upstream import Engine, Upstream, start_upstream
from inferproof.job import Job
from inferproof_base.progress import Progress
from inferproof_reference.engines.simulated import start_simulated


class Wiring(contextlib.ExitStack):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._binary = toxiproxy_binary(progress)
        self.workdir = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="inferproof-chaos-")))

    def proxy(self, destination: Address, listen: Address | None = None) -> Proxy:
        return self.enter_context(contextlib.closing(Proxy(self._binary, self.workdir, destination, listen)))

    def simulated_engine(self) -> Engine:
        """It takes any model's name, so a gateway needs no change but its upstream's address."""
        engine = self.enter_context(start_simulated(self.workdir))
        return Engine(engine.base_url, only_model=engine.model)

    def engine_link(self, engine: Engine, listen: Sequence[Address | None], program: Program | None = None) -> Link:
        upstream = self.enter_context(start_upstream(engine, len(listen)))
        return Link([self.proxy(*ends) for ends in zip(upstream.addresses, listen, strict=True)], upstream, program)

    def client_link(self, job: Job, upstream: Upstream | None, program: Program | None = None) -> tuple[Link, Caller]:
        proxy = self.proxy(first_hop(job.target))
        caller = self.enter_context(contextlib.closing(Caller(job, proxy.listen, upstream)))
        return Link([proxy], program=program), caller
