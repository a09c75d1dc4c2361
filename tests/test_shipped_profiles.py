"""The profiles in targets/, and the script that runs their servers."""

import socket
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from inferproof.bundled_files import bundled
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_reference import defaults
from inferproof_reference.config import Config
from scripts.real_servers import __main__ as script
from scripts.real_servers import install, servers

PROFILES = sorted(bundled("targets").glob("*.toml"))
KEYS = {
    tomllib.loads(path.read_text()).get("api_key_env", "INFERPROOF_API_KEY"): "sk-for-this-test" for path in PROFILES
}


@pytest.mark.parametrize("name", [path.stem for path in PROFILES])
def test_a_profile_loads_by_name(name):
    target = Target.load(name, KEYS)
    assert target.name == name
    assert target.is_loopback or "NOT RUN" in (bundled("targets") / f"{name}.toml").read_text()


def test_every_profile_is_in_the_wheel():
    project = (Path(__file__).parents[1] / "pyproject.toml").read_text()
    assert [path.name for path in PROFILES if f"inferproof/bundled/targets/{path.name}" not in project] == []


@pytest.mark.parametrize("name", servers.PORTS)
def test_a_profile_looks_where_the_script_serves(name):
    assert urlsplit(Target.load(name, KEYS).base_url).port == servers.PORTS[name]


def test_the_reference_profile_matches_the_gateways_defaults(engine, tmp_path):
    config = Config(**defaults.default_table([engine], None, tmp_path / "ledger"))
    promised, shipped = Profile(**defaults.profile_for(config)), Target.load("reference", KEYS).profile
    for key in shipped.model_fields_set:
        assert getattr(shipped, key) == getattr(promised, key)


def test_a_server_is_not_started_on_a_taken_port(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(install, "TOOLS", tmp_path)
    monkeypatch.setattr(install, "ollama", lambda: tmp_path / "ollama")
    monkeypatch.setattr(install, "gguf_model", lambda: tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setitem(servers.PORTS, "ollama", other.getsockname()[1])
        with pytest.raises(script.SetupError, match="No complete report on: ollama"):
            script.report(["ollama"], tmp_path, [])
    assert "is taken" in capsys.readouterr().err
