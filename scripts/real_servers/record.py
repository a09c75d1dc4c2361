"""A few ordinary calls to a real server, kept so that the tests can replay its dialect."""

from pathlib import Path

from inferproof.api.exchange import Request
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.job import Job
from inferproof.target import Target
from inferproof.wire.recording import save_recording

FOLDER = Path("tests/samples/real-servers")


def record(name: str) -> None:
    with Job(Target.load(name)) as job:
        probe = Probe(job)
        requests = [
            probe.on(route).build("Name three rivers.", Mode(delivery=delivery), cap=4)
            for route in job.chosen_routes
            if job.capabilities(route).offered
            for delivery in job.capabilities(route).deliveries
        ]
        requests += [probe.build("Name three rivers.", cap=8, stops=[" "]), Request.get("/models")]
        requests.append(probe.build("Hi", legal=False).with_fields(**{probe.route.input_field: 7}))
        save_recording(FOLDER / f"{name}.jsonl", map(probe.send, requests), job.target.redactor)
