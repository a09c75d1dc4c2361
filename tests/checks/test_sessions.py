"""Generated sessions. benchmarks/sessions.py scores them on more defects and runs."""

import pytest

from inferproof.api.exchange import Request
from inferproof.checks.replay import replay
from inferproof.checks.sessions.proving import Suspect
from inferproof.job import Job
from inferproof.rules.identity.company import same_in_company
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import start_planted
from tests.support.checking import run_checks
from tests.support.near_ties import batches_flip_near_ties

RULE = same_in_company.id


def replayed(profile, env, result):
    with Job(Target(Profile(**profile), env), seed=0) as job:
        return replay(job, same_in_company, result.breaches, job.target.model, own=False)


def test_a_finding_is_shrunk_says_that_it_needs_company_and_is_replayed(pipeline):
    profile = pipeline.profile
    with start_planted(profile, pipeline.env, defects=["lower-cap-reaches-the-next-call"]) as proxy:
        result = run_checks(proxy.profile, pipeline.env, [RULE], routes=["chat"])[RULE]
        assert "needs company" in result.finding.got
        assert len(result.finding.facts["waits_ms"]) == 2
        assert replayed(proxy.profile, pipeline.env, result).account.startswith("With its timing, it broke")
    assert replayed(profile, pipeline.env, result).fixed


def test_a_flipped_near_tie_is_no_finding(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=[batches_flip_near_ties]) as proxy:
        assert not run_checks(proxy.profile, pipeline.env, [RULE], routes=["chat"])[RULE].finding


@pytest.mark.parametrize("change", [{"waits_ms": [10**9]}, {"waits_ms": [0, 0]}, {"subject": 1}, {"symptom": "x"}])
def test_timing_from_a_report_is_not_trusted(change):
    requests, facts = [Request.post("/chat/completions", {})], {"waits_ms": [0], "subject": 0, "symptom": "a failure"}
    assert Suspect.stored(requests, facts)
    assert Suspect.stored(requests, facts | change) is None
