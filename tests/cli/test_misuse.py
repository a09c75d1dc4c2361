"""A slip on the command line gets the way out, and a key in it is not repeated."""

import pytest

from inferproof.cli import main
from inferproof_base.processes import free_port


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--onyl", "stop"], "Did you mean '--only'?"),
        (["--budget_tokens=5"], "Did you mean '--budget-tokens'?"),
        (["--api-key", "sk-secret"], "INFERPROOF_API_KEY"),
        (["--key=sk-secret"], "INFERPROOF_API_KEY"),
        (["-ksk-secret"], "Choose from: --model"),
        (["sk-secret"], "too many arguments"),
    ],
)
def test_an_unknown_argument(words, message, capsys):
    assert main(["check", "reference", *words]) == 2
    said = capsys.readouterr().err
    assert message in said and "secret" not in said


def test_the_bare_command_shows_its_help(capsys):
    with pytest.raises(SystemExit):
        main([])
    assert "replay" in capsys.readouterr().out


def test_a_url_after_the_fault_scenarios_is_the_target(tmp_path, capsys):
    url = f"http://127.0.0.1:{free_port()}/v1"
    assert main(["chaos", "--out", str(tmp_path), "--scenario", "client-latency", url]) == 3
    assert f"Cannot connect to {url}" in "".join(capsys.readouterr())


def test_a_dry_run_says_what_the_profile_leaves_untested(capsys):
    assert main(["check", "http://127.0.0.1:1/v1", "--dry-run", "--only", "rate-limit,stop"]) == 0
    plan = capsys.readouterr().out
    assert "Without [rate_limit]" in plan and "[moderation]" not in plan


def test_a_file_that_starts_with_a_tilde_and_no_user_is_only_missing(tmp_path, capsys):
    url = f"http://127.0.0.1:{free_port()}/v1"
    assert main(["load", url, "--prompts", "~prompts.jsonl", "--out", str(tmp_path)]) == 2
    assert "~prompts.jsonl: No such file" in capsys.readouterr().err
