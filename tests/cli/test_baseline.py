import shutil

import pytest

from inferproof.cli import main
from inferproof.known_failures import write_known_failures
from inferproof.target.profile import Profile
from inferproof_base.files import load_toml
from inferproof_planted import defect, start_planted
from tests.support.commands import read_report, write_profile
from tests.support.reports import SAMPLE

RULE = "errors.out-of-range"
PRIVATE = "Our contract ends in March."
BY_HAND = f"""# Our vendor
base_url = "http://127.0.0.1:1/v1"  # staging

[[Known-Failures]]
ID = "stop.excluded"
reason = "{PRIVATE}"  # ask again

[[Known-Failures]]
id = "usage.adds-up"
reason = "Mended."

# For a million tokens
[prices]
input = 0.50"""


def dropping(*names):
    @defect.request(RULE)
    def dropped(call):
        """Serves a request whatever these fields hold."""
        for name in names:
            call.body.pop(name, None)

    return dropped


def test_a_baseline_accepts_todays_breaches_under_any_seed_and_no_new_one(pipeline, tmp_path, monkeypatch, capsys):
    for name, value in pipeline.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "profile.toml"

    def check(seed, *names):
        with start_planted(pipeline.profile, pipeline.env, defects=[dropping(*names)]) as proxy:
            listed = load_toml(path, Profile).model_dump(exclude_none=True)["known_failures"] if path.exists() else []
            write_profile(tmp_path, proxy.profile, known_failures=listed)
            return main(["check", str(path), "--only", RULE, "--fail-on", "warn", "--seed", str(seed)])

    assert check(1, "temperature", "top_p") == 1
    first = shutil.copytree(tmp_path / "reports/latest", tmp_path / "first")
    assert main(["baseline", str(path), "--reason", PRIVATE]) == 0
    assert check(2, "temperature", "top_p") == 0
    assert check(3, "temperature", "top_p", "presence_penalty") == 1
    [result] = read_report(tmp_path / "reports/latest")["checks"]
    assert all(one["known_failure"] != ("presence_penalty" in one["kind"]) for one in result["breaches"])
    assert result["finding"] == result["breaches"][0]
    assert not any(PRIVATE in file.read_text() for file in (tmp_path / "reports/latest").iterdir())
    assert main(["compare", str(first), "reports/latest", "--fail-on", "warn"]) == 1
    assert check(4) == 1 and "passes now" in capsys.readouterr().out
    assert main(["baseline", str(path)]) == 0
    assert not load_toml(path, Profile).known_failures


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_comments_reasons_and_settings_stay(encoding, ending, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(BY_HAND.replace("\n", ending).encode(encoding))
    path.chmod(0o600)
    wanted = {"stop.excluded": ["chat: a"], "usage.adds-up": [], "usage.grows": ['chat: "b"\n[x]']}
    write_known_failures(path, wanted, "New.")
    text, profile = path.read_bytes().decode(), load_toml(path, Profile)
    assert [(one.id, one.reason, one.breaches) for one in profile.known_failures] == [
        ("stop.excluded", PRIVATE, wanted["stop.excluded"]),
        ("usage.grows", "New.", wanted["usage.grows"]),
    ]
    for line in ("# Our vendor", "# staging", "# ask again", "# For a million tokens", "input = 0.50"):
        assert line + ending in text
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_inline_list_is_rewritten_too(tmp_path):
    path = tmp_path / "mine.toml"
    entries = '{id = "a.b", reason = "1"}, {id = "a.c", reason = "2"}'
    path.write_text(f'base_url = "http://127.0.0.1:1"\nknown_failures = [{entries}]\n')
    write_known_failures(path, {"a.b": [], "a.c": ["chat: x"], "a.d": ["chat: y"]}, "New.")
    found = [(one.id, one.breaches) for one in load_toml(path, Profile).known_failures]
    assert found == [("a.c", ["chat: x"]), ("a.d", ["chat: y"])]


def test_a_report_that_names_no_breach_is_refused_and_the_profile_left_alone(tmp_path, capsys):
    path = tmp_path / "mine.toml"
    path.write_text(BY_HAND)
    assert main(["baseline", str(path), str(SAMPLE)]) == 2
    assert "Run the check again" in capsys.readouterr().err and path.read_text() == BY_HAND
