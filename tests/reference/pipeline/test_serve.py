"""`inferproof serve` and its configuration file."""

import re
import signal
import socket
import sys
from decimal import Decimal
from pathlib import Path

import anthropic
import psutil
import pydantic
import pytest

from inferproof.cli import main
from inferproof.target.profile import Profile
from inferproof_base.files import load_toml
from inferproof_base.processes import Child
from inferproof_reference import config
from inferproof_reference.config_file import read_config
from tests.support.gateway import Client

ROOT = Path(__file__).parents[3]
SAMPLE = ROOT / "tests" / "samples" / "gateway-config" / "v1.toml"
REPLICA = '[models.m]\n[replicas.r]\nurl = "http://127.0.0.1:{port}/v1"\nmodel = "m"\n'


def serving(tmp_path, *arguments, **env):
    command = [sys.executable, "-m", "inferproof", "serve", "--port", "0", *map(str, arguments)]
    child = Child("serve", command, tmp_path / "serve.log", env)
    child.wait_until(lambda: "Ledger:" in child.log.read_text(), timeout_s=120)
    return child


def test_it_makes_up_keys_writes_a_profile_and_leaves_nothing_running(tmp_path):
    with serving(tmp_path, "--engine", "simulated", "--write-profile", tmp_path / "p.toml") as child:
        keys, profile = (
            dict(re.findall(r"export (\w+)=(\S+)", child.log.read_text())),
            load_toml(tmp_path / "p.toml", Profile),
        )
        free, limited = (
            Client(profile.base_url, keys[name], profile.model).chat(max_tokens=1)
            for name in (profile.api_key_env, profile.rate_limit.api_key_env)
        )
        assert free.status_code == 200 and "x-ratelimit-limit-requests" not in free.headers
        assert int(limited.headers["x-ratelimit-limit-requests"]) == profile.rate_limit.requests
        with anthropic.Anthropic(
            base_url=profile.base_url.removesuffix("/v1"), api_key=keys[profile.api_key_env]
        ) as sdk:
            said = [{"role": "user", "content": "Repeat: good day"}]
            assert sdk.messages.create(model=profile.model, max_tokens=9, messages=said).content[0].text == "good day"
        children = psutil.Process(child.process.pid).children(recursive=True)
        child.signal(signal.SIGINT)
        assert child.process.wait(60) == 0
        assert children and not any(process.is_running() for process in children)


def test_it_takes_the_key_from_the_environment_and_plants_a_defect(tmp_path, engine):
    arguments = ["--engine", engine.base_url, "--plant", "prompt-truncated"]
    with serving(tmp_path, *arguments, INFERPROOF_API_KEY="sk-mine") as child:
        output = child.log.read_text()
        client = Client(re.search(r"Serving (\S+)", output)[1], "sk-mine", engine.model)
        assert client.chat(messages=[{"role": "user", "content": "river " * 9000}], max_tokens=1).status_code == 200
    assert "sk-mine" not in output


def test_the_version_1_sample_is_read_exactly():
    settings = config.Config(**read_config(SAMPLE))
    assert settings.models["chat-2026-01"].prices.cached_input == Decimal("0.075")
    assert (settings.billing.ledger, settings.tls.local_ca) == (
        SAMPLE.parent / "ledger.sqlite3",
        SAMPLE.parent / "certificates",
    )


def test_the_manual_names_every_key_and_its_examples_are_valid(tmp_path):
    manual = (ROOT / "docs" / "reference.md").read_text()
    tables = [each for each in vars(config).values() if isinstance(each, type(pydantic.BaseModel))]
    assert [name for table in tables for name in table.model_fields if not re.search(rf"[`\[]{name}\b", manual)] == []
    examples = re.findall(r"```toml\n(.*?)```", manual + (ROOT / "docs" / "deployment.md").read_text(), re.S)
    for example in examples:
        (tmp_path / "example.toml").write_text(example)
        assert read_config(tmp_path / "example.toml")
    assert examples


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("[server]\nprot = 1", [], "line 2: server.prot: unknown key. Did you mean 'port'?"),
        ("format_version = 2", [], "Upgrade inferproof"),
        (REPLICA.replace('= "m"', '= "n"'), [], "'n' is not in [models]"),
        (REPLICA, ["--engine", "simulated"], "lists its own replicas"),
        (REPLICA + '[keys.k]\nenv = "sk-pasted-by-mistake"', [], "keys.k.env names is not set"),
        (REPLICA + '[tls]\ncertificate = "a.pem"\nprivate_key = "b.pem"', [], "Cannot set up TLS"),
        (REPLICA + '[billing]\nledger = "gateway.toml"', [], "Cannot open the ledger"),
        ("", ["--plant", "no-such-defect"], "no defect of this name"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, capsys, monkeypatch, engine, text, arguments, message):
    monkeypatch.setenv("INFERPROOF_API_KEY", "sk-mine")
    (tmp_path / "gateway.toml").write_text(text.format(port=engine.base_url.split(":")[2].removesuffix("/v1")))
    assert main(["serve", "--port", "0", "--config", str(tmp_path / "gateway.toml"), *arguments]) == 2
    error = capsys.readouterr().err
    assert message in error and "sk-" not in error


def test_a_port_that_is_taken_is_reported_before_the_engine_starts(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--engine", "no such engine", "--port", str(taken.getsockname()[1])]) == 3
    assert "Choose another --host or --port" in capsys.readouterr().err
