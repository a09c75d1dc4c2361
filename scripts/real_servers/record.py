"""A few ordinary calls to a real server, kept so that the tests can replay its dialect."""

from pathlib import Path

from inferproof.api.exchange import CHAT, COMPLETIONS, Request
from inferproof.checks.modes import DELIVERIES, Mode
from inferproof.checks.probe import Probe
from inferproof.job import Job
from inferproof.target import Target
from inferproof.wire.recording import save_recording

FOLDER = Path("tests/samples/real-servers")


def record(name: str) -> None:
    with Job(Target.load(name)) as job:
        probe = Probe(job)
        modes = [Mode(route, delivery) for route in (CHAT, COMPLETIONS) for delivery in DELIVERIES]
        requests = [probe.request("Name three rivers.", mode, cap=4) for mode in modes]
        requests += [probe.request("Name three rivers.", cap=8, stop=[" "]), Request.get("/models")]
        requests.append(probe.request("Hi", legal=False, messages=7))
        save_recording(FOLDER / f"{name}.jsonl", map(probe.send, requests), job.target.redactor)
