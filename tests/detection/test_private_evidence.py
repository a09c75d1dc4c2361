"""Findings about keys and lists hold nothing that belongs to the account."""

import subprocess

import pytest

from inferproof.api.exchange import Request
from inferproof.target import NEAR_KEYS, Target
from inferproof.target.profile import Profile
from inferproof.wire.curl import curl
from inferproof_planted import Reply, defect, start_planted
from tests.support.checking import run_checks

SECRET = "sk-Abcdef12345"


@pytest.mark.parametrize("key", NEAR_KEYS)
def test_a_near_key_is_masked_and_its_command_sends_the_same_one(key):
    env = {"INFERPROOF_API_KEY": SECRET}
    target = Target(Profile(base_url="http://127.0.0.1:1/v1"), env)
    near, command = target.api_key(key), curl(Request.get("/models", key=key), target)
    printed = subprocess.run(
        ["/bin/sh", "-c", command.replace("curl", "printf '%s\\n'", 1)],
        env=env | {"PATH": "/usr/bin:/bin"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert near != SECRET
    assert f"Authorization: Bearer {near}" in printed.stdout.splitlines()
    assert "abcdef" not in (command + target.redactor.text(near)).lower()


def test_a_finding_about_the_list_names_no_other_file(pipeline):
    @defect.whole("batch.file-list", on="files")
    def only_other_files(body, call):
        """The list has a file of the account's, and none of this run's."""
        if "data" in body:
            body["data"] = [{"id": "file-private", "object": "file", "filename": "private.jsonl"}]

    with start_planted(pipeline.profile, pipeline.env, defects=[only_other_files]) as proxy:
        result = run_checks(proxy.profile, pipeline.env, ["batch.file-list"])["batch.file-list"]
    assert result.verdict == "warn"
    assert "private" not in result.model_dump_json()


def test_no_list_of_the_accounts_is_kept(pipeline):
    @defect.request("auth.enforced")
    def open_lists(call):
        """Whoever asks gets a list, on any route but that of the models."""
        listing = call.method == "GET" and "models" not in call.route
        return Reply.of({"object": "list", "data": [{"id": "private-entry"}]}) if listing else None

    with start_planted(pipeline.profile, pipeline.env, defects=[open_lists]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["auth.enforced", "errors.unknown-route"])
    assert [one.verdict for one in results.values()] == ["fail", "fail"]
    assert "private-entry" not in "".join(one.model_dump_json() for one in results.values())
