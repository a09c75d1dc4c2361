from pathlib import Path

import pytest

from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_base.files import MAX_TOML_BYTES, load_toml
from inferproof_reference.config import Config

SAMPLE = Path("tests/samples/profile/v1.toml")
TEXT = SAMPLE.read_text()
URL = 'base_url = "http://localhost:1/v1"\n'


def load(tmp_path, data):
    path = tmp_path / "profile.toml"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return load_toml(path, Profile)


def test_version_1_opens_whole():
    profile = load_toml(SAMPLE, Profile)
    assert (profile.rate_limit.requests, profile.rate_limit.window_s) == (60, 60.0)
    assert profile.moderation.blocked_outputs[0].text == "CANARY-OUT"
    assert str(profile.prices.cached_input) == "0.25"
    assert profile.require == ["stop", "tools"]
    assert profile.known_failures[0].id == "usage.final-chunk"


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "  \n\n"),
        TEXT.replace("base_url", "Base-URL").replace("[rate_limit]", "[Rate_Limit]").replace('"stop"', '"Stop"'),
    ],
    ids=["bom", "utf-16", "crlf", "cr", "blank-lines", "letter-case"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load_toml(SAMPLE, Profile)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (URL + "\n[rate_limit]\nreqests = 3", r"line 4: rate_limit.reqests: unknown key. Did you mean 'requests'"),
        (URL + 'require = ["stpo"]', "Did you mean 'stop'"),
        (URL + "format_version = 2", "Upgrade inferproof"),
        (URL + "[rate_limit]\nwindow_s = 3", "states no limit"),
        ("My profile\n" + URL, "line 1.*\n.*start a title or comment with #"),
        (URL + "model = \u201cm\u201d", "line 2.*\nA left double quotation mark"),
        (URL + 'model\u00a0= "m"', "line 2.*\nA no-break space"),
        (URL + URL, "set twice"),
        (URL + '[prices]\ninput = 1\nmodel = "m"', "line 4: prices.model: .* above the first"),
        (URL + '[known_failures]\nid = "a"', r"known_failures: .*\[\[double brackets"),
        (URL + 'context_window = "8k"', "line 2: context_window: must be a whole number"),
        ('model = "m"', "base_url: is required"),
        ('base_url = "localhost:8000"', "Start it with http://"),
        ('base_url = "http://127.0.0.999/v1"', "no valid host"),
        (URL.encode() + b"# caf\xe9", "line 2: the text is not UTF-8"),
        (URL + "extra_body.a = " + "[" * 2000 + "]" * 2000, "nests deeper"),
        (URL + "#" * MAX_TOML_BYTES, "larger than the limit"),
    ],
    ids=range(17),
)
def test_a_bad_profile_says_what_where_and_how_to_fix(tmp_path, data, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, data)


@pytest.mark.parametrize("line", ['api_key = "sk-secret-value"', 'api_key_env = "sk-secret-value"'])
def test_a_key_in_the_file_is_refused_and_not_repeated(tmp_path, line):
    with pytest.raises(ConfigError, match="environment variable") as refusal:
        load(tmp_path, URL + line)
    assert "secret-value" not in str(refusal.value)


def test_a_keyword_may_be_in_any_letter_case_and_other_text_keeps_its_own(tmp_path):
    (tmp_path / "gateway.toml").write_text('[models.Chat]\npool = "Large "\nengine_model = "Org/Model"')
    model = load_toml(tmp_path / "gateway.toml", Config).models["Chat"]
    assert (model.pool, model.engine_model) == ("large", "Org/Model")
