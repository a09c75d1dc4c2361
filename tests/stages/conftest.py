import pytest

from benchmarks.staged_server import KEY, MODEL, StagedServer
from inferproof.api.exchange import Ending, Exchange
from inferproof.job import Job
from inferproof.stages.run import run_stages
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof.wire.client import Client

ROUND_TRIP_MS = 4.0


class PlayedClient(Client):
    """Plays a StagedServer's replies in no time, with the arrival times that they would have had."""

    def __init__(self, target, budget, server):
        super().__init__(target, budget)
        self.server, self.sent = server, []

    def _call(self, request, timeout_s):
        self.sent.append(request)
        authorization = self.target.headers(request.key).get("Authorization", "")
        script = self.server.reply("/v1" + request.path, authorization, request.body)
        reads = tuple(((at_ms + ROUND_TRIP_MS) / 1000, piece) for at_ms, piece in script.pieces)
        left = request.leave_after_events is not None and len(reads) > request.leave_after_events
        reads = reads[: request.leave_after_events] if left else reads
        ending, headers = Ending.LEFT if left else Ending.COMPLETE, tuple(script.headers.items())
        return Exchange(request, 0.0, reads[-1][0], ending, script.status, headers, reads, headers_s=reads[0][0])


@pytest.fixture
def played(monkeypatch):
    """Runs the stages part on a StagedServer with these settings, and gives the job."""
    connections = {"dns": [1.0] * 3, "connect": [ROUND_TRIP_MS] * 3}
    monkeypatch.setattr("inferproof.stages.run.time_connections", lambda _: connections)

    def run(profile=None, budget=None, **settings):
        profile = Profile(base_url="http://127.0.0.1:1/v1", model=MODEL, **(profile or {}))
        with Job(Target(profile, {"INFERPROOF_API_KEY": KEY}), budget=budget or Budget(60_000, 260)) as job:
            job.client.close()
            job.client = PlayedClient(job.target, job.budget, StagedServer(**settings))
            with job.part("stages"):
                run_stages(job)
        return job

    return run
