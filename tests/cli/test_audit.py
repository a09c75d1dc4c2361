import base64
import gzip
import json
import socket

import brotli
import pytest
import yaml

from inferproof.cli import main
from tests.support.commands import read_report, verdicts
from tests.support.exchanges import chunk, completion, events, usage

KEY, SECRET = "sk-live-4f9a8b7c6d5e4f3a2b1c", "Merger with Quixotica"
URL = "https://api.example.com/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "user", "content": SECRET}]}
JSON = {"Content-Type": "application/json"}
SOUND = completion("Yes.", "stop", usage=usage(9, 2))
MISCOUNTED = completion("Yes.", "stop", usage=usage(9, 2) | {"total_tokens": 12})


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def interaction(reply, asked=ASKED, headers=JSON, url=URL, status=200):
    request = {"method": "POST", "uri": url, "body": json.dumps(asked), "headers": {"authorization": [f"Bearer {KEY}"]}}
    listed = {name: [value] for name, value in headers.items()}
    return {
        "request": request,
        "response": {"status": {"code": status}, "headers": listed, "body": {"string": encoded(reply)}},
    }


def cassette(*interactions):
    return yaml.dump({"interactions": list(interactions), "version": 1})


def reshaped(**response):
    return cassette(interaction(b"") | {"response": {"status": {"code": 200}} | response})


def har(content, asked=ASKED, **response):
    request = {"method": "POST", "url": f"{URL}?key={KEY}", "postData": {"text": json.dumps(asked)}}
    return json.dumps(
        {"log": {"entries": [{"request": request, "response": {"status": 200, "content": content} | response}]}}
    )


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    def run(*files, options=()):
        (tmp_path / "in").mkdir(exist_ok=True)
        for number, text in enumerate(files):
            (tmp_path / "in" / f"{number}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("An audit sends nothing."))
        status = main(["audit", str(tmp_path / "in"), "--out", str(tmp_path / "out"), *options])
        printed = capsys.readouterr()
        return status, printed.out + printed.err + "".join(one.read_text() for one in tmp_path.glob("out/*.*"))

    return run


def in_base64(data):
    return base64.b64encode(data).decode()


PACKED = gzip.compress(encoded(MISCOUNTED))
FORMS = {
    "vcrpy": cassette(interaction(MISCOUNTED)),
    "gzip without its header": cassette(interaction(PACKED, headers={})),
    "brotli": cassette(interaction(brotli.compress(encoded(MISCOUNTED)), headers={"Content-Encoding": "br"})),
    "unpacked with its header": cassette(interaction(MISCOUNTED, headers={"Content-Encoding": "br"})),
    "vcrpy with httpx": reshaped(content=json.dumps(MISCOUNTED), status_code=200, status=None),
    "parsed": reshaped(parsed_body=MISCOUNTED),
    "ruby": cassette(interaction(MISCOUNTED)).replace("interactions", "http_interactions").replace("!!", "!"),
    "gzipped file": gzip.compress(cassette(interaction(MISCOUNTED)).encode()),
    "utf-16 with CRLF": cassette(interaction(MISCOUNTED)).replace("\n", "\r\n").encode("utf-16"),
    "har": "\ufeff" + har({"text": json.dumps(MISCOUNTED)}),
    "har in base64": har({"text": in_base64(encoded(MISCOUNTED)), "encoding": "base64"}),
    "polly": har({"text": json.dumps([in_base64(PACKED[:20]), in_base64(PACKED[20:])]), "encoding": "base64"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_recording_gives_the_same_finding(form, audit, tmp_path):
    assert audit(FORMS[form])[0] == 1
    [host] = read_report(tmp_path / "out")["audit"]["hosts"]
    assert (host["host"], host["fail"], host["warn"]) == ("https://api.example.com", ["usage.adds-up"], [])


def test_what_a_recorder_strips_or_cuts_is_no_finding_but_a_wrong_header_is(audit, tmp_path):
    streamed, start = ASKED | {"stream": True}, b"".join(events(chunk({"role": "assistant", "content": "Y"}))).decode()
    scrubbed = {"x-ratelimit-limit-requests": "<FILTERED>", "x-ratelimit-reset-tokens": "X-RESET-XXX"}
    refusal = {"error": {"message": "Slow down.", "type": "requests", "code": "rate_limit_exceeded"}}
    stripped = cassette(
        interaction(SOUND, headers={}),
        interaction(SOUND | {"created": "<TIME>"}, headers=scrubbed),
        interaction(refusal, headers={}, status=429),
    )
    cut = [har({"text": start}, streamed, _error="net::ERR_ABORTED"), har({"text": start, "size": 9999}, streamed)]
    assert audit(stripped, *cut, har({"size": 300}), options=["--fail-on", "warn"])[0] == 0
    assert read_report(tmp_path / "out")["audit"]["skipped"] == {"were recorded without the reply": 1}

    assert audit(cassette(interaction(SOUND, headers={"Content-Type": "text/html"})), har({"text": start}, streamed))[0]
    assert {verdicts(tmp_path / "out")[name] for name in ("sampling.json", "streaming.finish")} == {"fail"}


def test_rules_of_meaning_count_and_the_users_text_and_keys_stay_out(audit, tmp_path):
    schema = {"type": "object", "properties": {"Quixotica": {"type": "integer"}}, "required": ["Quixotica"]}
    tools = [{"type": "function", "function": {"name": "buy_Quixotica", "parameters": schema, "strict": True}}]
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}
    called = completion(None, "tool_calls", usage=usage(9, 9))
    function = {"name": "buy_Quixotica", "arguments": f"{SECRET} now"}
    called["choices"][0]["message"]["tool_calls"] = [{"id": "c", "type": "function", "function": function}]
    said = completion(f"{SECRET} it is.", "stop", usage=usage(9, 9))
    recording = cassette(
        interaction(said, ASKED | {"stop": ["Quixotica"], "max_tokens": 3}),
        interaction(said, ASKED | {"response_format": wanted}),
        interaction(called, ASKED | {"tools": tools}),
        interaction(called),
        interaction({"error": f"{KEY} may not say {SECRET}"}, status=403),
    )
    status, shown = audit(recording)
    failed = {name for name, verdict in verdicts(tmp_path / "out").items() if verdict == "fail"}
    assert failed == {
        *("stop.excluded", "usage.within-cap", "structured-output.schema"),
        *("tools.strict-arguments", "tools.none-unasked", "errors.shape"),
    }
    assert status == 1 and "quixotica" not in shown.lower() and KEY[8:] not in shown
    assert "call 3 of in/0.yaml" in shown

    shown = audit(recording, options=["--prompts-in-report", "yes"])[1]
    assert SECRET in shown and KEY[8:] not in shown
    assert main(["replay", str(tmp_path / "out"), "stop.excluded"]) == 2  # a recording does not choose where a key goes


def test_hosts_are_kept_apart(audit, tmp_path):
    urls = [URL.replace("api", name) for name in ("north", "south", "west")]
    recording = cassette(
        *(interaction(one, url=url) for one, url in zip((MISCOUNTED, MISCOUNTED, SOUND), urls, strict=True))
    )
    assert audit(recording)[0] == 1
    report = read_report(tmp_path / "out")
    assert [host["failing_calls"] for host in report["audit"]["hosts"]] == [1, 1, 0]
    assert [len(one["breaches"]) for one in report["checks"] if one["breaches"]] == [2]
    assert audit(recording, options=["--host", "west"])[0] == 0


def test_a_tag_in_yaml_runs_nothing(audit, tmp_path):
    tagged = f"extra: !!python/object/apply:os.mkdir [{tmp_path / 'made'}]\n"
    assert audit(cassette(interaction(SOUND)) + tagged)[0] == 0
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("interactions:\n- a: [b\n", "not valid YAML"),
        ("interactions: " + "[" * 201 + "]" * 201, "nests deeper"),
        ("interactions:\n- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases unfold"),
        (har({"text": "{}"})[:-9], "cut short"),
    ],
    ids=["broken", "deep", "aliases", "cut"],
)
def test_an_unreadable_file_is_named_and_never_passes(text, said, audit):
    for files, expected in (([text], 2), ([text, cassette(interaction(SOUND))], 3)):
        status, shown = audit(*files)
        assert status == expected and said in shown and "0.yaml" in shown


def test_without_a_call_to_the_api_nothing_passes(audit):
    mail = interaction({"id": 1}, {"to": "a", "messages": []}, url="https://mail.example.com/v3/messages")
    status, shown = audit(cassette(mail), "name: some other file\n")
    assert status == 2 and "no call to judge" in shown
