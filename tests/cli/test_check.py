import json
import shlex
import signal
import subprocess
from os import environ

import pytest

from inferproof_planted import Reply, defect, start_planted
from tests.support.commands import COMMAND, inferproof, read_report, verdicts, write_profile

RULE = "usage.adds-up"


@pytest.fixture(scope="module")
def broken(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["total-omits-prompt"]) as proxy:
        yield proxy.profile


@pytest.fixture
def check(pipeline, tmp_path):
    def run(profile, *arguments, **changes):
        path = write_profile(tmp_path, profile, **changes)
        return inferproof("check", path, "--out", tmp_path, *arguments, env=pipeline.env, cwd=tmp_path)

    return run


def test_a_failure_shows_the_rule_both_values_and_a_curl_line_that_works(check, broken, pipeline, tmp_path):
    done = check(broken, "--only", RULE)
    [result] = read_report(tmp_path)["checks"]
    finding = result["finding"]
    assert (done.returncode, result["verdict"], finding["reproduced"]) == (1, "fail", {"broken": 3, "tries": 3})
    shown = (RULE, finding["expected"], finding["got"], finding["curl"][0])
    assert [text for text in shown if text not in done.stdout] == [], done.stdout
    sent = json.loads(shlex.split(finding["curl"][0])[-1])
    assert sent.keys() <= {"model", "messages", "prompt", "max_tokens", "temperature"}
    again = subprocess.run(["bash", "-c", finding["curl"][0]], env=environ | pipeline.env, capture_output=True)
    assert b'"total_tokens"' in again.stdout


def test_the_users_own_pytest_settings_do_not_reach_the_check(check, pipeline, tmp_path, monkeypatch):
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--no-such-flag")
    assert check(pipeline.profile, "--only", RULE).returncode == 0
    assert verdicts(tmp_path) == {RULE: "pass"}


def test_a_report_on_the_simulated_engine_says_so(check, pipeline, tmp_path):
    assert "simulated engine" in check(pipeline.profile, "--only", RULE).stdout
    assert read_report(tmp_path)["target"]["simulated"]


def test_a_known_failure_passes_until_it_is_fixed(check, broken, pipeline):
    known = [{"id": RULE, "reason": "Reported."}]
    assert check(broken, "--only", RULE, known_failures=known).returncode == 0
    fixed = check(pipeline.profile, "--only", RULE, known_failures=known)
    assert fixed.returncode == 1 and "known_failures" in fixed.stdout


def test_a_misspelt_known_failure_is_refused(check, pipeline):
    done = check(pipeline.profile, known_failures=[{"id": "usage.add-up", "reason": "Reported."}])
    assert done.returncode == 2 and f"Did you mean '{RULE}'" in done.stderr


def test_an_untested_area_fails_only_when_the_gate_is_tightened(check, pipeline):
    undeclared = {name: value for name, value in pipeline.profile.items() if name != "moderation"}
    assert check(undeclared, "--only", "moderation.input-blocked").returncode == 3
    only = ("--only", f"moderation.input-blocked,{RULE}")
    assert check(undeclared, *only).returncode == 0
    assert check(undeclared, *only, "--fail-on", "inconclusive").returncode == 1
    assert check(undeclared, *only, require=["moderation"]).returncode == 1


def test_the_budget_holds_against_what_the_server_counts(check, pipeline, tmp_path):
    billed = []

    @defect.usage("usage.adds-up")
    def metered(usage, call):
        """Adds up the bill, then breaks the sum so that shrinking spends too."""
        billed.append(usage["total_tokens"])
        usage["total_tokens"] += 1

    with start_planted(pipeline.profile, pipeline.env, defects=[metered]) as proxy:
        check(proxy.profile, "--budget-tokens", 1500, "--only", "usage,stop")
    assert 500 < sum(billed) <= read_report(tmp_path)["spent"]["tokens"] <= 1500
    assert "inconclusive" in verdicts(tmp_path).values()


def test_a_starved_run_is_incomplete_and_calls_only_a_refusal_unsupported(check, pipeline, tmp_path):
    done = check(pipeline.profile, "--budget-tokens", 300)
    [headline] = [line for line in done.stdout.splitlines() if line.startswith("Incomplete: ")]
    assert done.returncode == 3 and "--budget-tokens" in headline and "Promises not tested: rate limits" in headline
    unsupported = [one for one in read_report(tmp_path)["checks"] if one["verdict"] == "unsupported"]
    assert all("HTTP 4" in one["reason"] or "other_tenant_key_env" in one["reason"] for one in unsupported)
    assert "Incomplete: The budget ran out" in (tmp_path / "junit.xml").read_text()


def test_a_seed_repeats_the_requests_and_a_dry_run_sends_none(check, pipeline):
    def requests_sent(*arguments):
        bodies = []

        @defect.request("none")
        def listening(call):
            """Records each body."""
            bodies.append(call.raw)

        with start_planted(pipeline.profile, pipeline.env, defects=[listening]) as proxy:
            assert check(proxy.profile, "--only", "usage.grows", *arguments).returncode == 0
        return sorted(bodies)

    assert requests_sent("--seed", 7) == requests_sent("--seed", 7) != requests_sent("--seed", 8)
    assert requests_sent("--dry-run") == []


def test_no_secret_reaches_any_output_even_when_the_endpoint_echoes_it(check, pipeline, tmp_path):
    @defect.request("none", on="completions")
    def echo(call):
        """Repeats the request's headers and query in a malformed error."""
        headers = {"x-echo": call.key, "set-cookie": "session=cookie-secret-value"}
        return Reply.of({"oops": f"{dict(call.headers)} {call.query} cookie-secret-value"}, 400, headers)

    with start_planted(pipeline.profile, pipeline.env, defects=[echo]) as proxy:
        address = f"{proxy.base_url}?code=query-secret-value"
        done = check(proxy.profile, "--only", "errors", base_url=address, headers={"X-Team": "header-secret-value"})
    (tmp_path / "profile.toml").unlink()
    everything = done.stdout + done.stderr + "".join(path.read_text() for path in tmp_path.iterdir())
    assert "oops" in everything
    assert "secret-value" not in everything and pipeline.api_key[3:] not in everything


def test_an_interrupted_run_writes_what_it_found(pipeline, tmp_path):
    running = []

    @defect.usage("usage.adds-up")
    def interrupting(usage, call):
        """Breaks the sum, and presses Ctrl-C at the fifth reply."""
        usage["total_tokens"] += 1
        call.state["replies"] = call.state.get("replies", 0) + 1
        if call.state["replies"] == 5:
            running[0].send_signal(signal.SIGINT)

    with start_planted(pipeline.profile, pipeline.env, defects=[interrupting]) as proxy:
        command = [*COMMAND, "check", write_profile(tmp_path, proxy.profile), "--out", tmp_path]
        running.append(subprocess.Popen(command, env=environ | pipeline.env, stdout=subprocess.DEVNULL))
        assert running[0].wait(120) == 130
    assert read_report(tmp_path)["interrupted"]
    assert verdicts(tmp_path)[RULE] == "fail"
