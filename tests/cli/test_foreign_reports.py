"""A report from someone else chooses no secret, no address, no command and no request of its own."""

import json

import pytest

from inferproof.api.exchange import Request
from inferproof.cli import main
from inferproof.job import Job
from inferproof.report.curl_lines import rebuild_curl_lines
from inferproof.results.stored import load_report
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.curl import curl
from inferproof.wire.recording import StoredRequest
from inferproof.wire.resending import is_ordinary
from inferproof_planted import defect, start_planted
from tests.support.reports import FAILED_RULE, SAMPLE, saved

CALL = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
PLAIN = Request.post("/chat/completions", CALL)


def picture(url):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]


def report_with(request, **target):
    report = load_report(SAMPLE)
    result = next(one for one in report.checks if one.id == FAILED_RULE)
    report.checks, report.load, report.faults = [result], None, None
    del result.breaches[1:], result.finding.exchanges[1:]
    result.finding.curl, result.finding.exchanges[0].request = ["echo stored-line"], StoredRequest.of(request)
    report.target = report.target.model_copy(update=target)
    return report


def line_for(request, own=False, **target):
    rebuild_curl_lines(report := report_with(request, **target), own=own)
    return report.checks[0].finding.curl[0]


@pytest.mark.parametrize(
    "request_",
    [
        *(Request("DELETE", "/files/file-1"), Request("DELETE", "/models/mine"), Request.get("/files/file-1/content")),
        *(Request.get(path) for path in ("/chat/completions", "/models/../files", "/models/%2e%2e/files", "/models?a")),
        *(Request.post("/batches/batch_1/cancel", {}), Request.post("/fine_tuning/jobs", {})),
        Request("POST", PLAIN.path, PLAIN.body, (("x-http-method-override", "DELETE"),)),
        Request("POST", PLAIN.path, b'{"store":true,"store":false}'),
        *(PLAIN.with_fields(api_base="http://localhost:1"), PLAIN.with_fields(messages=picture("http://localhost:1"))),
        Request.post("/responses", {"previous_response_id": "resp_1"}),
        Request.post("/responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        Request.post("/responses", {"input": [{"role": "user", "content": [{"file_id": "file-1"}]}]}),
        Request.post("/responses", {"tools": [{"type": "code_interpreter"}]}),
        Request.post("/responses", {"store": True}),
        Request.post("/responses", {"prompt": {"id": "pmpt_1"}}),
    ],
)
def test_these_are_not_sent_on_a_strangers_word(request_):
    assert not is_ordinary(request_, {})


def test_plain_calls_are():
    calls = [
        PLAIN,
        PLAIN.with_fields(messages=picture("data:image/png;base64,AA"), min_p=0.1),
        Request.get("/models/a/b"),
    ]
    assert all(is_ordinary(call, {"min_p": 0.1}) for call in calls)


def test_replay_needs_a_target_and_runs_the_check_in_place_of_a_deletion(pipeline, tmp_path, monkeypatch, capsys):
    seen = []

    @defect.request("none")
    def watch(call):
        """Changes nothing."""
        seen.append(f"{call.method} {call.route}")

    monkeypatch.setenv("INFERPROOF_API_KEY", pipeline.api_key)
    with start_planted(pipeline.profile, pipeline.env, defects=[watch]) as proxy:
        target = {"base_url": proxy.base_url, "model": pipeline.profile["model"], "profile": {"api_key_env": "HOME"}}
        report = report_with(Request("DELETE", "/files/file-1"), **target)
        path = saved(report.model_dump(mode="json"), tmp_path / "report.json")
        seen.clear()
        assert main(["replay", path, FAILED_RULE]) == 2 and not seen and "--target" in capsys.readouterr().err
        assert main(["replay", path, FAILED_RULE, "--target", proxy.base_url]) == 0
    assert seen and not [call for call in seen if "file" in call]


def test_no_page_shows_a_stored_line_or_a_variable_of_the_reports_choice(tmp_path, capsys):
    profile = {"api_key_env": "CLOUD_SECRET", "headers_env": {"Cloud-Secret": "CLOUD_SECRET"}}
    path = saved(report_with(PLAIN, profile=profile).model_dump(mode="json"), tmp_path / "report.json")
    assert main(["report", path]) == 0
    pages = [(tmp_path / name).read_text() for name in ("report.html", "report.md", "junit.xml")]
    for text in (capsys.readouterr().out, *pages):
        assert "stored-line" not in text and "$CLOUD_SECRET" not in text
        assert "$INFERPROOF_API_KEY" in text and "$INFERPROOF_EXTRA_CLOUD_SECRET" in text


@pytest.mark.parametrize(
    ("request_", "target"),
    [
        (Request("DELETE", "/files/file-1"), {}),
        (Request("POST", PLAIN.path, PLAIN.body, (("@notes.txt", ""),)), {}),
        (Request.get("/[1-9999]"), {}),
        (PLAIN.with_fields(api_base="http://localhost:1"), {}),
        (PLAIN, {"base_url": "file:///notes.txt"}),
        (PLAIN, {"base_url": "http://localhost:1/$(id)"}),
        (PLAIN, {"profile": {"api_key_header": "@notes.txt"}}),
    ],
)
def test_an_odd_request_or_address_gets_no_command(request_, target):
    assert line_for(request_, **target).startswith("# No command")


@pytest.mark.parametrize("login", ["", "ann:login-secret@"])
def test_your_own_report_gets_the_same_line_again(login):
    settings = {"headers": {"X-Team": "header-secret"}, "headers_env": {"X-Org": "ORG"}, "api_key_env": "MY_KEY"}
    profile = Profile(base_url=f"http://{login}localhost:1/v1?code=query-secret&api-version=1", **settings)
    target = Target(profile, {"MY_KEY": "key-secret", "ORG": "org-secret"})
    with Job(target) as job:
        assert line_for(PLAIN, own=True, **dict(job.finished_report().target)) == curl(PLAIN, target)


def test_a_credential_in_extra_body_stays_out_of_the_report():
    extra = {"api_key": "provider-secret", "sources": [{"auth": {"key": "index-secret"}}], "eos_token": "<end>"}
    with Job(Target(Profile(base_url="http://localhost:1", extra_body=extra), {})) as job:
        text = json.dumps(job.finished_report().model_dump(mode="json"))
    assert "-secret" not in text and "<end>" in text
