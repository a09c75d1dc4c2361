"""A target: a profile with its address worked out and its keys at hand."""

import base64
import ipaddress
import os
import re
import ssl
import urllib.request
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit, urlunsplit

import httpx

from inferproof.target.credentials import KeyCommand, from_variable, header_safe, secrets_in_body
from inferproof.target.lookup import find_profile as find_profile
from inferproof.target.profile import Profile, checked_url
from inferproof.target.redaction import Redactor
from inferproof_base.errors import ConfigError
from inferproof_base.files import validate

Key = Literal["main", "rate-limit", "other-tenant", "wrong", "none", "shortened", "lengthened", "upper-case"]
WRONG_KEY = "sk-inferproof-deliberately-wrong"


class NearKey(NamedTuple):
    """A wrong key that is made from the right one."""

    make: Callable[[str], str]
    in_shell: str  # the same, from the variable named KEY


NEAR_KEYS: dict[Key, NearKey] = {
    "shortened": NearKey(lambda key: key[:-2], "${KEY%??}"),
    "lengthened": NearKey(lambda key: f"{key}x0x0", "${KEY}x0x0"),
    "upper-case": NearKey(str.upper, '$(printf %s "$KEY" | tr a-z A-Z)'),
}
PUBLIC_QUERY = frozenset({"api-version"})
_ROUTE_SUFFIX = re.compile(r"/(chat/completions|completions|responses|messages|embeddings|models)$")


class Target:
    """`base_url` holds no user name, password or query, and may be shown. `wire.preflight` settles it and `model`."""

    def __init__(self, profile: Profile, env: Mapping[str, str] | None = None) -> None:
        self.profile = profile
        self.env = os.environ if env is None else env
        self.redactor = Redactor()
        parts = urlsplit(profile.base_url)
        self.host = parts.hostname or ""
        address = parts.netloc.rpartition("@")[2]
        path = _ROUTE_SUFFIX.sub("", re.sub("/+", "/", parts.path).rstrip("/"))
        self.base_url = urlunsplit((parts.scheme, address, path, "", ""))
        self.name = profile.name or address
        self.is_loopback = is_loopback(self.host)
        self._proxy = profile.proxy or (None if self.is_loopback else _proxy_from_environment(self.base_url))
        self.model = profile.model or ""
        self.query = dict(parse_qsl(parts.query)) | profile.query
        self.key_variable = profile.api_key_env or (
            "OPENAI_API_KEY" if self.host == "api.openai.com" and parts.scheme == "https" else "INFERPROOF_API_KEY"
        )
        self._key_command = KeyCommand(profile.api_key_command) if profile.api_key_command else None
        self._extra_headers = {name: header_safe(value, f"headers.{name}") for name, value in profile.headers.items()}
        for name, variable in profile.headers_env.items():
            self._extra_headers[name] = from_variable(variable, self.env, f"headers_env.{name}")
        self._basic_auth = _basic_auth(profile.base_url)
        self._learn_secrets()

    @classmethod
    def load(cls, spec: str, env: Mapping[str, str] | None = None, **overrides: Any) -> "Target":
        """From a base URL, a bundled profile's name or a TOML file. Overrides are profile keys; None is ignored."""
        profile = find_profile(spec.strip())
        given = {name: value for name, value in overrides.items() if value is not None}
        return cls(validate(profile.model_dump(exclude_unset=True) | given, Profile, "The command line"), env)

    def _learn_secrets(self) -> None:
        secrets = list(self._extra_headers.values())
        secrets += [value for name, value in self.query.items() if name not in PUBLIC_QUERY]
        for url in filter(None, (self.profile.base_url, self._proxy, self.profile.metrics_url)):
            parts = urlsplit(url)
            secrets += [unquote(parts.password or parts.username or ""), _basic_auth(url) or ""]
        secrets += [value.rpartition(" ")[2] for value in secrets if value.lower().startswith(("bearer ", "basic "))]
        for secret in (*secrets, *secrets_in_body(self.profile.extra_body)):
            self.redactor.add(secret)
        self.api_key("main")
        if self.profile.other_tenant_key_env:
            self.redactor.add(self.env.get(self.profile.other_tenant_key_env, "").strip())
        limit = self.profile.rate_limit
        self.redactor.add(self.env.get(limit.api_key_env or "", "").strip() if limit else "")

    def api_key(self, key: Key = "main") -> str | None:
        if key in ("wrong", "none"):
            return WRONG_KEY if key == "wrong" else None
        limit = self.profile.rate_limit
        if key == "rate-limit" and limit and limit.api_key_env:
            value = from_variable(limit.api_key_env, self.env, "rate_limit.api_key_env")
        elif key == "other-tenant" and self.profile.other_tenant_key_env:
            value = from_variable(self.profile.other_tenant_key_env, self.env, "other_tenant_key_env")
        elif self._key_command:
            value = self._key_command.token()
        elif self.profile.api_key_env:
            value = from_variable(self.key_variable, self.env, "api_key_env")
        else:
            value = header_safe(self.env.get(self.key_variable, ""), self.key_variable)
        self.redactor.add(value)
        if value and key in NEAR_KEYS:
            value = NEAR_KEYS[key].make(value)
            self.redactor.add(value)
        return value or None

    def headers(self, key: Key = "main", key_header: str | None = None) -> dict[str, str]:
        """Everything secret or configured that a request carries."""
        name = key_header or self.profile.api_key_header
        headers, value, main = dict(self._extra_headers), self.api_key(key), self.api_key()
        if key not in ("main", "rate-limit"):
            headers = {other: text for other, text in headers.items() if other.lower() != name.lower()}
        if value != main:  # a second header with the main key would let the call in, and the target get the blame
            headers = {other: text for other, text in headers.items() if text.rpartition(" ")[2] != main}
        if value:
            headers[name] = f"Bearer {value}" if name.lower() == "authorization" else value
        if self._basic_auth and key in ("main", "rate-limit", "other-tenant"):
            headers["Authorization"] = self._basic_auth
        return headers

    def url(self, path: str) -> str:
        """The address to call. It can hold secrets from the query."""
        separator = "&" if "?" in path else "?"
        return self.base_url + path + (separator + urlencode(self.query) if self.query else "")

    @property
    def proxy(self) -> httpx.URL | None:
        """The profile's, or else the environment's. Every transport takes it from here, so all go the same way."""
        return httpx.URL(self._proxy) if self._proxy else None

    @property
    def tls(self) -> ssl.SSLContext | None:
        """None over plain HTTP, which spares loading the certificates."""
        return self.ssl_context if self.base_url.startswith("https") else None

    @cached_property
    def ssl_context(self) -> ssl.SSLContext:
        if self.profile.ca_bundle is None:
            return httpx.create_ssl_context()
        try:
            return ssl.create_default_context(cafile=self.profile.ca_bundle)
        except OSError:
            raise ConfigError(
                "ca_bundle cannot be read as certificates.", got=self.profile.ca_bundle, fix="Name a PEM file."
            ) from None


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _proxy_from_environment(base_url: str) -> str | None:
    parts, proxies = urlsplit(base_url), urllib.request.getproxies()
    named = proxies.get(parts.scheme) or proxies.get("all")
    # NO_PROXY may give a port, and gives an IPv6 address without brackets.
    if not named or any(map(urllib.request.proxy_bypass, (parts.netloc, parts.hostname or ""))):
        return None
    try:
        return checked_url(named if "://" in named else f"http://{named}")
    except ValueError:
        raise ConfigError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used.", fix="Name an http:// proxy."
        ) from None


def _basic_auth(url: str) -> str | None:
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return None
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return f"Basic {base64.b64encode(login.encode()).decode()}"
