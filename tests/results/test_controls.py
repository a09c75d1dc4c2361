import pytest

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.report.transcript import transcripts
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import Broken
from inferproof.target import Target
from inferproof.target.profile import Profile

RULE = all_rules()["errors.legal-request"]
PLAIN = Request.post("/chat/completions", {"messages": [{"role": "user", "content": "Hi"}]})
FLAWED = PLAIN.with_fields(seed=1)


def call(request, status):
    reply = {"status": status, "headers": (("server", "x"),), "reads": ((0.1, b"{}"),)}
    return Exchange(request=request, started_s=0, ended_s=0.1, ending=Ending.COMPLETE, **reply)


def stored(calls):
    tally = Tally(Target(Profile(base_url="http://127.0.0.1/v1")))
    tally.record(RULE, Case(tuple(call(*one) for one in calls)), Broken("an answer", "HTTP 500"))
    return tally.result(RULE).finding


def test_a_control_keeps_one_reply_and_every_request_and_the_proof_still_stands():
    finding = stored([(FLAWED, 500)] * 3 + [(PLAIN, 200)] * 61)
    assert [bool(one.body.text and one.headers) for one in finding.exchanges] == [True] * 4 + [False] * 60
    assert isinstance(RULE.judge(*(one.restore() for one in finding.exchanges)), Broken)
    assert [one.reply for one in transcripts(finding)] == [f"HTTP {status}\nserver: x\n\n{{}}" for status in (500, 200)]


@pytest.mark.parametrize(
    "calls",
    [
        [(FLAWED, 200)] + [(PLAIN, 200)] * 15,
        [(FLAWED, 500)] + [(FLAWED, 200)] * 15,
        [(FLAWED, 500)] + [(PLAIN, 200)] * 14 + [(PLAIN, 429)],
        [(FLAWED, 502)] + [(PLAIN, 200)] * 3,
    ],
    ids=["replies that are compared", "one request", "a rate limit", "a gateway's attempts"],
)
def test_other_evidence_keeps_every_reply(calls):
    assert all(one.body.text and one.headers for one in stored(calls).exchanges)
