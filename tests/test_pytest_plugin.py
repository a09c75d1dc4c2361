import xml.etree.ElementTree as ElementTree

import pytest

from inferproof_planted import start_planted
from tests.support.commands import verdicts, write_profile

OWN_TEST = """
def test_mine(inferproof):
    exchange = inferproof.chat("Repeat: hello", temperature=0)
    assert exchange.reply.text == "hello"
    inferproof.assert_conforms(exchange)
"""
OWN_PROPERTY = """
import time
from hypothesis import given, settings, strategies
from inferproof import ConformanceWarning

@settings(max_examples=2)
@given(strategies.integers(1, 8))
def test_capped(inferproof, cap):
    time.sleep(0.3)
    assert inferproof.chat("Tell a story.", max_tokens=cap).reply.usage.completion == cap
"""
OWN_HOST = """
def pytest_addoption(parser):
    parser.addoption("--host", default="ours")
"""


@pytest.fixture
def run(pytester, pipeline, monkeypatch):
    for name, value in pipeline.env.items():
        monkeypatch.setenv(name, value)
    return lambda *arguments: pytester.runpytest_subprocess(*arguments)


def test_unasked_it_adds_no_test_and_imports_nothing_heavy(pytester, run):
    pytester.makepyfile(OWN_TEST + "def test_light():\n import sys\n assert 'inferproof.job' not in sys.modules")
    run().assert_outcomes(passed=1, skipped=1)


@pytest.mark.parametrize(
    ("conftest", "arguments", "host"),
    [(OWN_HOST, [], "ours"), (OWN_HOST, ["--host", "given"], "given"), ("", ["--host", "for-locust"], "for-locust")],
    ids=["own default", "own", "locust's"],
)
def test_the_option_host_is_the_projects_own_and_else_locusts(conftest, arguments, host, pytester, run):
    pytester.makeconftest(conftest)
    pytester.makepyfile(f"def test_host(pytestconfig): assert pytestconfig.getoption('--host') == {host!r}")
    run(*arguments).assert_outcomes(passed=1)


def test_a_starved_run_is_incomplete_everywhere_and_given_works_with_the_fixture(pytester, run, pipeline):
    pytester.makepyfile(OWN_PROPERTY)
    options = ["--inferproof-only=stop", "--inferproof-budget-tokens=400", "--inferproof-out=.", "--junitxml=out.xml"]
    result = run(f"--inferproof-target={pipeline.base_url}", "-W", "error::inferproof.ConformanceWarning", *options)
    assert result.ret == 3 and "failed" not in result.parseoutcomes()
    result.stdout.fnmatch_lines(["inferproof: Incomplete: *--inferproof-budget-tokens*Promises not tested: rate*"])
    own, ours = (ElementTree.parse(pytester.path / name) for name in ("out.xml", "junit.xml"))
    for junit in (own, ours):
        assert [case.get("name") for case in junit.findall(".//error/..")] == ["complete"]
    assert not list(own.find(".//testcase[@name='test_capped']"))


def test_an_area_marker_chooses_rules_and_junit_lists_them(pytester, run, pipeline):
    profile = write_profile(pytester.path, pipeline.profile)
    result = run("--inferproof-target", profile, "-m", "moderation", "--junitxml=out.xml", "--inferproof-out=.")
    names = {case.get("name") for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")}
    assert result.ret == 0 and "moderation.input-blocked" in names
    assert verdicts(pytester.path) == dict.fromkeys(names, "pass")


def test_a_defect_fails_its_rule_and_the_users_own_test(pytester, run, pipeline):
    pytester.makepyfile(OWN_TEST)
    with start_planted(pipeline.profile, pipeline.env, defects=["total-omits-prompt"]) as proxy:
        result = run(f"--inferproof-target={proxy.base_url}", "--inferproof-only=usage.adds-up,usage.present")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*Expected: total_tokens*", "*curl *$INFERPROOF_API_KEY*"])
    assert pipeline.api_key not in result.stdout.str()


def test_a_required_client_that_breaks_fails_a_test_of_its_own(pytester, run, pipeline):
    profile = write_profile(pytester.path, pipeline.profile, require=["codex"])  # the window is too small for it
    result = run("--inferproof-target", profile, "--inferproof-only=clients.codex")
    result.assert_outcomes(skipped=1, failed=1)
    result.stdout.fnmatch_lines(["The profile requires codex, which breaks on responses*"])


def test_an_unreachable_target_ends_the_session_with_one_message(run):
    result = run("--inferproof-target=http://127.0.0.1:1/v1")
    assert result.ret == 3 and "Cannot connect" in result.stdout.str() + result.stderr.str()


def test_a_key_in_the_query_stays_out_of_the_log(run, pipeline):
    target = f"--inferproof-target={pipeline.base_url}?code=query-secret"
    shown = run(target, "--inferproof-only=usage.present", "--log-cli-level=INFO").stdout.str()
    assert "?code=****" in shown and "query-secret" not in shown
