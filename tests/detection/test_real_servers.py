"""What real servers sent, replayed: their dialects raise no false alarm, and their bugs stay found."""

from pathlib import Path

import pytest

from inferproof.results.stored import load_report
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import Broken
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.client import Client
from inferproof.wire.recording import load_recording

ROOT = Path(__file__).parents[2]
TARGET = Target(Profile(base_url="http://127.0.0.1:1/v1"), {})
# Each was confirmed with curl; see docs/real-servers.md.
FAILURES = {
    "vllm": set(),
    "llama-cpp": {"streaming.one-created", "usage.final-chunk"},
    "ollama": {"streaming.one-created", "streaming.role"},
    "litellm": {"streaming.chunk-shape", "usage.real-counts"},
}


@pytest.mark.parametrize("server", FAILURES)
def test_ordinary_calls_fail_only_the_confirmed_rules(server, respx_mock):
    tally = Tally(TARGET)
    for recorded in load_recording(ROOT / f"tests/samples/real-servers/{server}.jsonl"):
        headers = [(name, value) for name, value in recorded.headers if name != "content-encoding"]
        respx_mock.route().respond(recorded.status, headers=headers, stream=[data for _, data in recorded.reads])
        tally.observe(Client(TARGET).send(recorded.request))
    assert sum(score.held > 0 for score in tally.scores.values()) >= 20
    assert {result.id for result in tally.findings() if result.verdict == "fail"} == FAILURES[server]


@pytest.mark.parametrize("server", [*FAILURES, "vllm-router"])
def test_the_published_failures_still_break_their_rules(server):
    failures = [result for result in load_report(ROOT / "reports" / server).checks if result.verdict == "fail"]
    assert failures
    for result in failures:
        case = Case(tuple(one.restore() for one in result.finding.exchanges), result.finding.facts)
        assert isinstance(Tally(TARGET).evaluate(all_rules()[result.id], case), Broken), result.id
