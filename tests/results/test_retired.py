"""Reports and profiles of version 1 that name retired rules."""

import json
import tomllib

import pytest

from inferproof.known_failures import validate_known_failures
from inferproof.results.baseline import mark_known
from inferproof.results.checks import Finding
from inferproof.results.stored import load_report, report_json
from inferproof.rules.catalogue import all_rules
from inferproof.target.profile import KnownFailure, Profile
from inferproof.target.retired import SUCCESSORS
from tests.support.reports import SAMPLE


def stored(tmp_path, *retired_ids):
    """The sample, with a failure of each of these rules."""
    data = json.loads(SAMPLE.read_text())
    failed = next(one for one in data["checks"] if one["verdict"] == "fail")
    for name in retired_ids:
        finding = failed["finding"] | {"got": f"what {name} got"}
        data["checks"].append(failed | {"id": name, "area": "responses", "finding": finding, "held": 2, "broken": 1})
    (path := tmp_path / "report.json").write_text(json.dumps(data))
    return load_report(path)


def test_each_successor_is_a_rule_and_no_retired_id_is():
    assert set(SUCCESSORS.values()) <= all_rules().keys()
    assert not SUCCESSORS.keys() & all_rules().keys()


def test_a_report_keeps_every_finding_and_has_one_entry_for_a_rule(tmp_path):
    report = stored(tmp_path, *SUCCESSORS)
    ids = [one.id for one in report.checks]
    assert len(ids) == len(set(ids))
    found = {one.retired_rule: (result.id, one.got) for result in report.checks for one in result.breaches}
    assert all(found[old] == (new, f"what {old} got") for old, new in SUCCESSORS.items())
    (again := tmp_path / "again.json").write_text(report_json(report))
    assert load_report(again).checks == report.checks


def test_two_retired_rules_join_their_successors_own_result(tmp_path, monkeypatch):
    monkeypatch.setitem(SUCCESSORS, "responses.twin", "usage.adds-up")
    before, after = (
        next(one for one in report.checks if one.id == "usage.adds-up")
        for report in (stored(tmp_path), stored(tmp_path, "responses.usage", "responses.twin"))
    )
    assert (before.verdict, after.verdict, after.statement) == ("pass", "fail", before.statement)
    assert (after.held, after.broken, after.routes["responses"].broken) == (before.held + 4, 2, 2)
    assert [(one.route, one.retired_rule) for one in after.breaches] == [
        ("responses", "responses.usage"),
        ("responses", "responses.twin"),
    ]


def test_a_profile_keeps_every_entry():
    entries = "".join(f'[[known_failures]]\nid = "{name}"\nreason = "Seen as {name}."\n' for name in SUCCESSORS)
    profile = Profile(**tomllib.loads(f'format_version = 1\nbase_url = "http://127.0.0.1/v1"\n{entries}'))
    validate_known_failures(profile)
    assert [(one.id, one.reason) for one in profile.known_failures] == [
        (new, f"Seen as {old}.") for old, new in SUCCESSORS.items()
    ]


@pytest.mark.parametrize(
    ("listed", "breaches", "accepted"),
    [
        (["responses.usage"], ["responses: a", "chat: a"], ["responses: a"]),
        (["responses.usage"], ["responses: a", "responses: b"], []),
        (["responses.usage", "responses.twin"], ["responses: a", "responses: b"], ["responses: a", "responses: b"]),
        (["responses.usage", "usage.adds-up"], ["responses: a", "chat: b"], ["responses: a", "chat: b"]),
    ],
)
def test_an_entry_accepts_no_more_than_it_did(tmp_path, monkeypatch, listed, breaches, accepted):
    monkeypatch.setitem(SUCCESSORS, "responses.twin", "usage.adds-up")
    result = next(one for one in stored(tmp_path).checks if one.id == "usage.adds-up")
    places = (name.split(": ") for name in breaches)
    result.breaches = [Finding(route=route, kind=kind, verdict="fail", expected="", got="") for route, kind in places]
    mark_known(result, [KnownFailure(id=name, reason="Reported.") for name in listed])
    assert [one.id for one in result.breaches if one.known_failure] == accepted
