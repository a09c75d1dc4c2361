from xml.etree import ElementTree

import pytest

from inferproof.report.digest import Digest
from inferproof.report.output import publish
from inferproof.results.gate import exit_status
from tests.support.reports import FAILED_RULE, WARNED_RULE, accept, eventful, report_of, rule, sample


@pytest.fixture
def shown(tmp_path, capsys):
    def run(data, fail_on="fail"):
        publish(report_of(data | {"fail_on": fail_on}), tmp_path)
        return capsys.readouterr()

    return run


def mended():
    data = sample()
    rule(data, FAILED_RULE).update(verdict="pass", breaches=[])
    return data


def test_a_failure_is_in_full_a_warning_in_brief_and_no_pass_is_listed(shown, tmp_path):
    data = sample()
    rule(data, WARNED_RULE)["breaches"][0]["tolerance"] = "flat-error"
    out, failed = shown(data).out, rule(data, FAILED_RULE)["breaches"][0]
    lines = [line.strip() for line in out.splitlines()]
    assert failed["expected"] in out and failed["got"] in out and set(failed["curl"]) <= set(lines)
    assert WARNED_RULE in out and '"flat-error"' in out and rule(data, WARNED_RULE)["breaches"][0]["curl"][0] not in out
    assert not [one["id"] for one in data["checks"] if one["verdict"] == "pass" and f"{one['id']}:" in out]
    assert "simulated engine" in out and "Seed 7" in out
    assert lines[-1] == f"Report: {tmp_path / 'report.html'}" and len(lines) < 70


def test_a_run_that_could_not_start_says_one_thing_on_standard_error(shown):
    data = {"target": sample()["target"], "seed": 1, "problems": [{"part": "check", "message": "Cannot connect."}]}
    assert tuple(shown(data)) == ("", "inferproof: Cannot connect.\n")


def test_a_command_too_long_to_show_is_never_shown_in_part(shown):
    data = sample()
    rule(data, FAILED_RULE)["breaches"][0]["curl"] = ["curl " + "x" * 50_000]
    out = shown(data).out
    assert "curl x" not in out and "50,005 characters" in out


def known_but_passing(data):
    accept(rule(data, FAILED_RULE))


def required_but_untested(data):
    data["required"] = ["stop"]
    rule(data, "stop.cut-at-match").update(verdict="inconclusive", optional=False, reason="No stop fired.")


def missed_objective(data):
    data["load"]["objectives"] = [{"name": "ttft_ms", "limit": 1, "measured": 9, "met": False}]


@pytest.mark.parametrize(
    ("change", "words"),
    [(known_but_passing, "passes now"), (required_but_untested, "requires it"), (missed_objective, "at most 1")],
)
def test_what_fails_a_run_without_a_finding_is_in_every_format(change, words, shown, tmp_path):
    data = mended()
    assert "Passed" in shown(data).out
    change(data)
    out = shown(data).out
    assert "Failed" in out and words in out
    assert words in (tmp_path / "report.html").read_text() and words in (tmp_path / "report.md").read_text()
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"


def excused():
    data = sample()
    accept(rule(data, FAILED_RULE))
    return data


@pytest.mark.parametrize("fail_on", ["fail", "warn", "inconclusive"])
@pytest.mark.parametrize("data", [sample, mended, excused, eventful, lambda: mended() | {"interrupted": True}])
def test_junit_is_red_exactly_when_the_run_is(data, fail_on, shown, tmp_path):
    shown(data(), fail_on)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    red = len(root.findall(".//failure")) + len(root.findall(".//error"))
    assert bool(red) == bool(exit_status(report_of(data() | {"fail_on": fail_on})))
    assert red == int(root.get("failures")) + int(root.get("errors"))
    assert int(root.get("tests")) == len(root.findall(".//testcase"))


@pytest.mark.parametrize(
    ("verdicts", "word"),
    [
        (["pass", "pass"], "kept"),
        (["pass", "warn"], "mostly kept"),
        (["inconclusive", "fail"], "broken"),
        (["pass", "inconclusive"], "partly tested"),
        (["warn", "error"], "partly tested"),
        (["inconclusive", "inconclusive"], "not tested"),
        (["unsupported", "unsupported"], "unsupported"),
    ],
)
def test_a_promise_is_kept_only_on_evidence(verdicts, word):
    model = rule(mended(), FAILED_RULE) | {"optional": False}
    checks = [model | {"id": f"usage.rule-{n}", "verdict": verdict} for n, verdict in enumerate(verdicts)]
    digest = Digest(report_of({"target": sample()["target"], "seed": 1, "checks": checks}))
    assert digest.promises[-1].word == word


@pytest.mark.parametrize("part", ["checks", "load", "faults", "stages"])
def test_every_headline_names_the_promises_that_were_not_tested(part, shown, tmp_path):
    data = {name: value for name, value in mended().items() if name in ("target", "seed", "latency", part)}
    if part == "checks":
        data["checks"] = [result for result in data["checks"] if result["area"] == "stop"]
    sentence = f"Promises not tested: rate limits, context window, {'stop sequences, ' * (part != 'checks')}moderation"
    for text in (shown(data).out, *((tmp_path / name).read_text() for name in ("report.html", "report.md"))):
        assert sentence in text


def test_a_rule_that_breaks_only_under_load_breaks_its_promise_and_is_listed_once():
    data, failed = mended(), rule(sample(), FAILED_RULE)
    data["load"]["checks"].append(failed)
    data["faults"][0].update(verdict="fail", findings=[failed])
    digest = Digest(report_of(data))
    [broken] = [one for one in digest.broken if one.result.id == FAILED_RULE]
    assert digest.promises[-1].word == "broken"
    assert "under load" in broken.frequency and data["faults"][0]["id"] in broken.frequency


def test_the_step_summary_is_appended_within_its_limit(shown, tmp_path, monkeypatch):
    step = tmp_path / "step.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    for already, detailed in ((10, True), ((1 << 20) - 500, False)):
        step.write_text("x" * already)
        shown(sample())
        added = step.read_text().removeprefix("x" * already)
        assert added.startswith("\n") and "Failed" in added and (FAILED_RULE in added) == detailed
        assert step.stat().st_size <= 1 << 20
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    assert "cannot write the step summary" in shown(sample()).err


def test_a_rule_that_crashes_under_load_is_shown_and_the_run_does_not_pass(shown, tmp_path):
    data = mended()
    data["load"]["checks"] = [rule(data, FAILED_RULE) | {"verdict": "error", "reason": "The rule raised KeyError."}]
    assert "The rule raised KeyError." in shown(data).out
    assert exit_status(report_of(data)) == 3
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//error")) == 1
