import re
import tomllib

from inferproof.target.profile import Profile
from inferproof_reference.launch import start_pipeline
from tests.support.commands import inferproof


def test_init_writes_a_profile_that_check_can_use(engine, tmp_path):
    with start_pipeline(engine, tmp_path, {"tls": {"local_ca": tmp_path / "ca"}}) as secure:
        address = secure.base_url.removesuffix("/v1") + "/?code=query-secret"
        untrusted = inferproof("init", address, env=secure.env, cwd=tmp_path)
        options = ("--ca-bundle", secure.profile["ca_bundle"], "--header-env", "X-Team=TEAM")
        env = secure.env | {"TEAM": "search"}
        drafted = inferproof("init", address, *options, env=env, cwd=tmp_path)
        checked = inferproof("check", "inferproof.toml", "--only", "usage.present", env=env, cwd=tmp_path)
    assert untrusted.returncode == 3 and "ca_bundle" in untrusted.stderr
    assert drafted.returncode == checked.returncode == 0 and "parameter 'code' is left out" in drafted.stderr
    text = (tmp_path / "inferproof.toml").read_text()
    profile = Profile(**tomllib.loads(text))
    assert (profile.base_url, profile.model, profile.context_window) == (secure.base_url, "simulated", 4096)
    assert profile.rate_limit is None and "query-secret" not in text

    uncommented = Profile(**tomllib.loads(re.sub(r"^# (?=\[|\w+ = )", "", text, flags=re.M)))
    assert uncommented.rate_limit and uncommented.moderation and uncommented.require


def test_init_never_overwrites_unasked(tmp_path):
    (tmp_path / "inferproof.toml").write_text("mine")
    done = inferproof("init", "http://127.0.0.1:1", cwd=tmp_path)
    assert done.returncode == 2 and (tmp_path / "inferproof.toml").read_text() == "mine"
