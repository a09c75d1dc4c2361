import json

import jsonschema
import pytest

from inferproof.cli import main
from inferproof.results.stored import load_report, report_json
from inferproof.target.redaction import Redactor
from scripts.report_schema import SCHEMA, schema
from tests.support.commands import inferproof, read_report, write_profile
from tests.support.reports import SAMPLE, eventful, report_of, sample, saved

FIXED_NAMES = [
    "format_version",
    *(f"spent.{name}" for name in ("requests", "tokens")),
    *(f"checks.{name}" for name in ("id", "area", "level", "verdict")),
    *(f"load.{name}" for name in ("requests", "errors", "output_tokens", "generator.saturated")),
    *(f"load.{time}.{name}" for time in ("ttft_ms", "itl_ms") for name in ("p50", "p99")),
    *(f"faults.{name}" for name in ("id", "link", "verdict")),
    *(f"stages.{name}" for name in ("name", "ms", "basis", "per_token_ms")),
]


def validate(data):
    jsonschema.validate(data, json.loads(SCHEMA.read_text()))


def test_the_published_schema_is_current():
    assert SCHEMA.read_text() == schema(), "Run: python -m scripts.report_schema"


@pytest.mark.parametrize("path", FIXED_NAMES)
def test_a_fixed_name_is_in_the_schema_and_in_the_sample(path):
    node = root = json.loads(SCHEMA.read_text())
    values = [sample()]
    for name in path.split("."):
        node = node["properties"][name]
        node = node.get("items", node)
        node = root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        found = [value[name] for value in values if name in value]
        values = [item for value in found for item in (value if isinstance(value, list) else [value])]
    assert values


def test_the_first_format_still_opens_and_validates_and_a_wrong_verdict_does_not():
    report, data = load_report(SAMPLE), sample()
    assert report.checks and report.load and report.faults and report.stages
    validate(data)
    data["checks"][0]["verdict"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        validate(data)


def test_the_second_format_opens_whole_and_renders(tmp_path):
    stored = SAMPLE.with_name("v2.json")
    assert json.loads(report_json(load_report(stored))) == json.loads(stored.read_text())
    assert main(["report", str(stored), "--out", str(tmp_path)]) == 0
    assert "errors.spelling" in (tmp_path / "report.html").read_text()


def test_what_is_saved_validates_and_reads_back_the_same(tmp_path):
    report = report_of(eventful())
    (tmp_path / "report.json").write_text(report_json(report))
    validate(read_report(tmp_path))
    assert load_report(tmp_path) == report


def test_a_real_run_writes_every_format_and_counts_the_fixed_texts(pipeline, tmp_path):
    profile, summary = write_profile(tmp_path, pipeline.profile), tmp_path / "step.md"
    env = pipeline.env | {"GITHUB_STEP_SUMMARY": str(summary)}
    assert inferproof("check", profile, "--only", "usage.real-counts", "--out", tmp_path, env=env).returncode == 0
    report = read_report(tmp_path)
    validate(report)
    assert [text["name"] for text in report["texts"]] == ["English", "German", "Chinese", "Python", "JSON"]
    for name in ("report.html", "report.md", "step.md"):
        assert "partly tested" in (tmp_path / name).read_text()  # one rule of an area does not keep its promise
    assert "usage.real-counts" in (tmp_path / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAMPLE.read_text()[:2000], "cut short"),
        ("[" * 100_000, "not an inferproof report"),
        (json.dumps(sample() | {"format_version": 3}), "Upgrade"),
        (json.dumps(sample() | {"checks": [{}]}), "checks.0.id"),
    ],
    ids=["cut", "deep", "newer", "damaged"],
)
def test_a_bad_file_is_refused_by_name(content, message, tmp_path, capsys):
    (tmp_path / "bad.json").write_text(content)
    for command in (["report"], ["compare", str(SAMPLE)]):
        assert main([*command, str(tmp_path / "bad.json")]) == 2
        said = capsys.readouterr().err
        assert message in said and "bad.json" in said


def test_rendering_again_gives_the_same_files_and_leaves_the_report_alone(tmp_path):
    path = saved(sample(), tmp_path / "old.json")
    assert main(["report", path]) == main(["report", path, "--out", str(tmp_path / "again")]) == 0
    for name in ("report.html", "report.md", "junit.xml"):
        assert (tmp_path / name).read_text() == (tmp_path / "again" / name).read_text()
    assert json.loads((tmp_path / "old.json").read_text()) == sample()


@pytest.mark.parametrize("secret", ["batch", "gateway", "remote", "fail", "duration", "rate-limit"])
def test_a_header_value_that_is_one_of_our_own_words_does_not_damage_the_report(secret):
    redactor, report = Redactor(), report_of(eventful())
    redactor.add(secret)
    masked = report_of(redactor.data(report.model_dump()))
    assert (masked.narrowed, masked.faults[0].link) == (report.narrowed, report.faults[0].link)
