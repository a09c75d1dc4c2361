import os

import pytest

from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.client import Client
from inferproof_base.errors import ConfigError
from tests.support.exchanges import chat_request
from tests.support.scripted_endpoint import scripted_endpoint


@pytest.mark.parametrize("path", ["/v1", "/v1/", "//v1", "/v1/chat/completions", "/v1/chat/completions/"])
def test_a_url_is_understood_however_it_ends(path):
    assert Target.load(f"http://localhost:1{path}", {}).base_url == "http://localhost:1/v1"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "for-openai"),
        ("http://api.openai.com/v1", "for-others"),
        ("https://api.openai.com.example.com/v1", "for-others"),
    ],
)
def test_the_openai_key_goes_only_to_openai(url, key):
    assert Target.load(url, {"OPENAI_API_KEY": "for-openai", "INFERPROOF_API_KEY": "for-others"}).api_key() == key


def test_an_azure_deployment_url_brings_its_model_header_and_version():
    url = "https://x.example.com/openai/deployments/chat-1/chat/completions?api-version=2026-01-01"
    target = Target.load(url, {"INFERPROOF_API_KEY": "azure-key"})
    assert (target.model, target.headers(), target.url("/chat/completions")) == (
        "chat-1",
        {"api-key": "azure-key"},
        url,
    )


def test_a_key_command_gives_the_token_and_it_is_masked():
    target = Target(Profile(base_url="http://localhost:1", api_key_command="echo short-lived-token"), {})
    assert target.headers() == {"Authorization": "Bearer short-lived-token"}
    assert "lived" not in target.redactor.text("got short-lived-token")


@pytest.mark.parametrize("key", ["wrong", "none", "rate-limit"])
def test_a_call_with_another_key_carries_the_main_one_in_no_header(key):
    limit, extra = {"api_key_env": "LOW", "requests": 3}, {"X-Api-Key": "INFERPROOF_API_KEY", "X-Team": "TEAM"}
    profile = Profile(base_url="http://localhost:1", headers_env=extra, rate_limit=limit)
    target = Target(profile, {"INFERPROOF_API_KEY": "main-key", "LOW": "low-key", "TEAM": "search"})
    assert target.headers()["X-Api-Key"] == "main-key"
    assert "main-key" not in str(target.headers(key)) and target.headers(key)["X-Team"] == "search"


@pytest.mark.parametrize("login", ["http://ann:secret/word", "http://ann:secret?word", "ann:secret/word"])
def test_a_password_in_a_url_that_does_not_parse_is_not_repeated(login):
    with pytest.raises(ConfigError) as refusal:
        Target.load(f"{login}@llm.invalid/v1", {})
    assert "secret" not in str(refusal.value)


def test_a_header_that_is_a_switch_does_not_spoil_our_own_requests():
    headers = {"X-Cache": "true", "Accept": "application/json"}
    redactor = Target(Profile(base_url="http://localhost:1", headers=headers), {}).redactor
    command = """-H 'content-type: application/json' --data-raw '{"stream":true}'"""
    assert redactor.text(command) == command


@pytest.fixture
def proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("address", "no_proxy", "proxied"),
    [
        ("llm.invalid:81", "other.invalid", True),
        ("llm.invalid:81", ".invalid", False),
        ("llm.invalid:81", "llm.invalid:81", False),
        ("[2001:db8::1]:81", "2001:db8::1", False),
        ("127.0.0.1:81", "", False),
    ],
)
def test_the_environments_proxy_applies_unless_it_is_bypassed(address, no_proxy, proxied, proxies):
    proxies("HTTP_PROXY", "127.0.0.1:1")
    proxies("NO_PROXY", no_proxy)
    assert Target.load(f"http://{address}/v1", {}).proxy == ("http://127.0.0.1:1" if proxied else None)


def test_the_environments_proxy_is_used_and_its_login_is_masked(proxies):
    with scripted_endpoint() as proxy:  # it answers in the remote target's place
        proxies("HTTP_PROXY", proxy.url.removesuffix("/v1").replace("//", "//ann:pass-word@"))
        with Client(Target.load("http://llm.invalid/v1", {})) as client:
            assert client.send(chat_request()).answered
    [(_, headers)] = proxy.heads
    assert set(client.target.redactor.text(f"pass-word {headers['proxy-authorization']}")) == {"*", " "}


def test_a_proxy_that_cannot_be_used_is_named(proxies):
    proxies("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(ConfigError, match="ALL_PROXY cannot be used"):
        Target.load("http://llm.invalid/v1", {})
