import json

import pytest

from inferproof_planted import Reply, defect, start_planted
from tests.support.commands import inferproof, read_report, write_profile


@pytest.mark.parametrize(
    ("plant", "rule"), [("stop-ignored", "stop.excluded"), ("stop-prefix-leaks", "stop.cut-at-match")]
)
def test_a_finding_is_still_broken_and_then_fixed(plant, rule, pipeline, tmp_path):
    report = tmp_path / "report.json"
    with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
        inferproof("check", write_profile(tmp_path, proxy.profile), "--only", rule, "--out", tmp_path, env=pipeline.env)
        before = inferproof("replay", report, rule, env=pipeline.env)
    after = inferproof("replay", report, rule, "--target", pipeline.base_url, env=pipeline.env)
    assert (before.returncode, after.returncode) == (1, 0)
    assert "still broken" in before.stdout and "fixed" in after.stdout

    misspelt = inferproof("replay", report, rule[:-1])
    assert misspelt.returncode == 2 and f"Did you mean '{rule}'" in misspelt.stderr

    altered = read_report(tmp_path)
    altered["target"]["base_url"] = pipeline.base_url
    report.write_text(json.dumps(altered))
    refused = inferproof("replay", report, rule, env=pipeline.env)
    assert refused.returncode == 2 and "--target" in refused.stderr


def test_a_replay_keeps_the_api_version_and_takes_the_page_for_its_report(pipeline, tmp_path):
    @defect.request("none")
    def needs_a_version(call):
        """As Azure does."""
        return None if "api-version" in str(call.query) else Reply.refusal(404, "Resource not found")

    with start_planted(pipeline.profile, pipeline.env, defects=[needs_a_version, "total-omits-prompt"]) as proxy:
        url = f"{proxy.base_url}?api-version=2024-10-21&code=query-secret"
        inferproof("check", url, "--only", "usage.adds-up", "--out", tmp_path, env=pipeline.env)
        done = inferproof("replay", tmp_path / "report.html", "usage.adds-up", env=pipeline.env)
    assert "still broken" in done.stdout and "query-secret" not in (tmp_path / "report.json").read_text()
