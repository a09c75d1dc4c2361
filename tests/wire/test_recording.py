from dataclasses import astuple
from pathlib import Path

import pytest

from inferproof.target.redaction import Redactor
from inferproof.wire.recording import StoredRequest, load_recording, save_recording
from inferproof_base.errors import ConfigError
from tests.support.exchanges import chat_request, chunk, completion, events, exchange


def test_version_1_opens_whole():
    whole, stream = load_recording(Path("tests/samples/recording/v1.jsonl"))
    assert (whole.reply.text, whole.reply.usage.total, whole.status) == ("Hello there", 12, 200)
    assert (stream.reply.text, stream.reply.token_times_s, stream.request.streams) == ("東京", [0.01, 0.02], True)


def test_any_bytes_and_a_long_request_come_back_unchanged(tmp_path):
    exchanges = [
        exchange(completion(), chat_request(user="long " * 20_000)),
        exchange([*events(chunk({"content": "é"})), b"\xff\xfe\x00"]),
    ]
    save_recording(tmp_path / "calls.jsonl", exchanges, Redactor())
    assert list(map(astuple, load_recording(tmp_path / "calls.jsonl"))) == list(map(astuple, exchanges))


def test_an_echoed_key_is_not_stored(tmp_path):
    redactor = Redactor()
    redactor.add("sk-echoed-by-the-server")
    echo = exchange(completion("sk-echoed-by-the-server"), headers={"x-debug": "sk-echoed-by-the-ser..."})
    save_recording(tmp_path / "calls.jsonl", [echo], redactor)
    assert "echoed" not in (tmp_path / "calls.jsonl").read_text()


def test_a_credential_in_a_long_request_is_masked_though_the_body_is_compressed(tmp_path):
    redactor = Redactor()
    redactor.add("sk-of-the-provider")
    long = exchange(completion(), chat_request(user="lång " * 20_000, api_key="sk-of-the-provider"))
    save_recording(tmp_path / "calls.jsonl", [long], redactor)
    [stored] = load_recording(tmp_path / "calls.jsonl")
    assert stored.request.json == long.request.json | {"api_key": "*" * 18}


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "calls.jsonl").write_text('{"format_version": 2}\n')
    with pytest.raises(ConfigError, match="upgrade"):
        load_recording(tmp_path / "calls.jsonl")


@pytest.mark.parametrize("path", ["@other.invalid/", ".other.invalid/", "1/models"])
def test_a_stored_path_cannot_change_the_host(path):
    with pytest.raises(ConfigError, match="does not start with /"):
        StoredRequest(method="GET", path=path).restore()
