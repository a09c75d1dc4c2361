"""The client verdicts. scripts/calibrate-clients sets them against the real clients."""

import json
from xml.etree import ElementTree

import pytest

from inferproof.cli import main
from inferproof.clients import all_clients, needs_of, rule_of
from inferproof.report.output import publish
from inferproof.results.client_verdicts import judge_clients
from inferproof.results.report import Report
from inferproof.rules.catalogue import all_rules, select_rules
from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_base.files import validate
from inferproof_planted import start_planted
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline
from tests.support.commands import read_report, write_profile
from tests.support.reports import sample, saved

FORMS = [(name, route) for name, client in all_clients().items() for route in client.routes]


def test_each_rule_that_a_client_names_exists_on_its_route():
    assert set(all_clients()) == {
        "codex",
        "opencode",
        "ai-sdk",
        "openai-agents",
        "pydantic-ai",
        "langchain",
        "anthropic",
    }
    for name, route in FORMS:
        for rule in {*(need.rule for need in needs_of(name, route)), *all_clients()[name].routes[route].shown}:
            assert route in [one.name for one in all_rules()[rule].routes], (name, route, rule)


def report_with(*changes, required=(), **routes):
    """Every rule passes on every route, but for each (rule, route, verdict, and the breach or the reason)."""
    model = next(result for result in sample()["checks"] if result["breaches"])
    checks = {
        rule.id: model
        | {"id": rule.id, "area": rule.area, "verdict": "pass", "breaches": []}
        | {"routes": {route.name: {"verdict": "pass"} for route in where}}
        for rule, where in select_rules(["clients"]).items()
    }
    for rule, route, verdict, detail in changes:
        broken = isinstance(detail, dict)
        checks[rule]["routes"][route] = {"verdict": verdict, "reason": None if broken else detail}
        if broken:
            breach = model["breaches"][0] | {"route": route, "verdict": verdict} | detail
            checks[rule] |= {"verdict": verdict, "breaches": [breach]}
    routes = dict.fromkeys(("chat", "responses", "messages"), "tested") | routes
    report = Report(target=sample()["target"], seed=1, checks=list(checks.values()), routes=routes)
    report.clients = judge_clients(report, required)
    return report


def not_working(clients):
    return {one.subject: one.verdict + " silently" * one.silent for one in clients if one.verdict != "works"}


def test_a_breach_counts_only_on_its_route_and_under_conditions_that_the_client_meets():
    def broken(*only_when):
        return not_working(report_with(("tools.calls-delivered", "chat", "fail", {"only_when": only_when})).clients)

    on_chat = {f"{name}@chat" for name, route in FORMS if route == "chat"}
    assert broken("streamed").keys() == on_chat
    assert broken("unstreamed").keys() == on_chat - {"opencode@chat"}
    assert broken("with several choices") == {}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (("clients.codex", "responses", "unsupported", "The window is too small."), "breaks"),
        (("clients.codex", "responses", "warn", {"kind": "a long request is cut"}), "breaks silently"),
        (("clients.codex", "responses", "inconclusive", "No reply came."), "unknown"),
    ],
)
def test_a_client_works_only_on_evidence(change, verdict):
    assert not_working(report_with(change).clients) == {"codex@responses": verdict}


def test_a_starved_need_is_a_doubt_and_one_that_the_model_gave_no_chance_is_not():
    for reason, count in (("The budget is too small; raise --budget-tokens.", 5), ("It is not repeatable.", 0)):
        verdicts = not_working(report_with(("streaming.same-text", "chat", "inconclusive", reason)).clients)
        assert list(verdicts.values()) == ["unknown"] * count


ABSENT = "The endpoint does not offer /messages (HTTP 404)."


@pytest.mark.parametrize(
    ("required", "messages", "status"),
    [
        ([], ABSENT, 0),
        (["anthropic"], ABSENT, 1),
        (["pydantic-ai"], ABSENT, 0),
        (["pydantic-ai@messages"], ABSENT, 1),
        (["anthropic"], "The simplest request to /messages failed.", 3),
    ],
)
def test_only_a_required_client_decides_the_run_and_junit_agrees(required, messages, status, tmp_path, capsys):
    assert publish(report_with(required=required, messages=messages), tmp_path) == status
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (junit.get("failures"), junit.get("errors")) == (str(int(status == 1)), str(int(status == 3)))
    assert junit.find(".//testcase[@name='anthropic@messages']/*") is not None
    for text in (capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("report.html", "report.md"))):
        assert "Anthropic SDK" in text and messages in text.replace("\\", "")


def test_compare_fails_on_a_client_that_stops_working(tmp_path, capsys):
    refused = ("clients.langchain", "responses", "warn", {"kind": "refused"})
    reports = (report_with(), report_with(refused))
    before, after = (saved(json.loads(one.model_dump_json()), tmp_path / f"{n}.json") for n, one in enumerate(reports))
    assert main(["compare", before, after]) == 1
    assert "langchain on responses: works -> breaks" in capsys.readouterr().out
    assert main(["compare", after, before]) == 0


@pytest.mark.parametrize(("name", "advice"), [("codx", "Did you mean 'codex'"), ("codex@chat", "from: responses")])
def test_a_profile_that_requires_an_unknown_client_is_told_so(name, advice):
    with pytest.raises(ConfigError, match=advice):
        validate({"base_url": "http://127.0.0.1:1", "require": [name]}, Profile, "mine.toml")


@pytest.fixture
def checked(tmp_path, monkeypatch):
    def run(pipeline, only, *defects, **changes):
        for name, value in pipeline.env.items():
            monkeypatch.setenv(name, value)
        with start_planted(pipeline.profile, pipeline.env, defects=defects) as proxy:
            profile = write_profile(tmp_path, proxy.profile, **changes)
            status = main(["check", str(profile), "--only", only, "--seed", "1", "--out", str(tmp_path)])
        return status, {f"{one['id']}@{one['route']}": one for one in read_report(tmp_path)["clients"]}

    return run


def test_with_room_every_form_is_served_and_a_defect_breaks_only_some_clients(checked, tmp_path):
    with (
        start_simulated(tmp_path, context_window=65_536, reasoning_tokens=4) as engine,
        start_pipeline(engine, tmp_path) as pipeline,
    ):
        only = ",".join(["opencode", "codex", *map(rule_of, all_clients())])
        _, clients = checked(pipeline, only, "stream-never-finishes@chat", "output-text-needs-status")
    assert {name: one["rules"] for name, one in clients.items() if one["verdict"] == "breaks"} == {
        "opencode@chat": ["streaming.finish"],
        "ai-sdk@chat": ["streaming.finish"],
        "langchain@responses": ["clients.langchain"],
    }
    assert clients["codex@responses"]["verdict"] == "works"
    own = [result for result in read_report(tmp_path)["checks"] if result["area"] == "clients"]
    assert [one["verdict"] for result in own for one in result["routes"].values()].count("pass") == len(FORMS) - 1


def test_a_small_window_breaks_a_coding_agent_and_accuses_nobody(checked, pipeline, tmp_path):
    status, clients = checked(pipeline, "clients.codex", require=["codex"])
    assert status == 1 and clients["codex@responses"]["verdict"] == "breaks"
    assert "4096" in clients["codex@responses"]["reason"]
    assert [result["verdict"] for result in read_report(tmp_path)["checks"]] == ["unsupported"]
