"""A profile: what the user states about an endpoint."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from inferproof.clients import checked_name, client_ids
from inferproof.target.retired import SUCCESSORS, only_route
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Area
from inferproof_base.files import FormatVersion, Settings, suggest


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("must be the name of an environment variable, such as EXAMPLE_KEY, not the key itself.")
    return name


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("is not a valid header name. Leave out spaces and the colon.")
    return name


def _keyword(value: Any) -> str:
    return re.sub(r"[_ ]", "-", str(value).strip().lower())


def _one_of(names: list[str]) -> BeforeValidator:
    def canonical(value: Any) -> str:
        name = _keyword(value)
        if name not in names:
            raise ValueError(f"{name!r} is not known. {suggest(name, names)}")
        return name

    return BeforeValidator(canonical)


def _area_or_client(value: Any) -> str:
    name, known = _keyword(value), [*Area, *client_ids()]
    if name not in known and "@" not in name:
        raise ValueError(f"{name!r} is not known. {suggest(name, known)}")
    return name if name in known else checked_name(name)


def checked_url(url: str) -> str:
    url = url.strip()
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("is not an HTTP address. Start it with http:// or https://, as in http://localhost:8000/v1")
    try:
        parts = urlsplit(url)
        usable = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
        httpx.URL(url)
    except (ValueError, httpx.InvalidURL):
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("has no valid host and port. Write it like http://localhost:8000/v1")
    return url


Variable = Annotated[str, AfterValidator(_variable_name)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Url = Annotated[str, AfterValidator(checked_url)]
Text = Annotated[str, Field(min_length=1)]
Price = Annotated[Decimal, Field(ge=0)]


class RateLimit(Settings):
    """Its presence is the consent to exhaust this key's quota."""

    api_key_env: Variable | None = None
    requests: int | None = Field(default=None, ge=1)
    tokens: int | None = Field(default=None, ge=1)
    concurrent: int | None = Field(default=None, ge=1)
    window_s: float = Field(default=60.0, gt=0)

    @model_validator(mode="after")
    def _states_a_limit(self) -> Self:
        if not (self.requests or self.tokens or self.concurrent):
            raise ValueError("states no limit. Add requests, tokens or concurrent.")
        return self


class BlockedOutput(Settings):
    prompt: Text
    text: Text


class Moderation(Settings):
    """Harmless canaries that the operator has set the filter to block."""

    blocked_inputs: list[Text] = []
    blocked_outputs: list[BlockedOutput] = []


class Prices(Settings):
    """Per million tokens, or per hour for the whole deployment."""

    input: Price | None = None
    output: Price | None = None
    cached_input: Price | None = None
    gpu_hour: Price | None = None
    currency: str = "USD"


class KnownFailure(Settings):
    id: Text
    reason: Text
    breaches: list[Text] | None = None
    _only_route: str | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _migrated(self) -> Self:
        if self.id in SUCCESSORS:
            self._only_route = only_route(self.id)
            vars(self)["id"] = SUCCESSORS[self.id]  # the model is frozen
        return self

    @property
    def route(self) -> str | None:
        """An entry for a retired rule accepts nothing on the other routes of its successor."""
        return self._only_route


class Profile(Settings):
    format_version: FormatVersion = 1
    base_url: Url
    name: str | None = None
    model: Text | None = None
    embedding_model: Text | None = None
    api_key_env: Variable | None = None
    api_key_command: Text | list[Text] | None = None
    other_tenant_key_env: Variable | None = None
    api_key_header: HeaderName = "Authorization"
    headers: dict[HeaderName, str] = {}
    headers_env: dict[HeaderName, Variable] = {}
    query: dict[str, str] = {}
    extra_body: dict[str, Any] = {}
    ca_bundle: Text | None = None
    proxy: Url | None = None
    timeout_s: float | None = Field(default=None, gt=0, le=3600)
    context_window: int | None = Field(default=None, ge=16)
    tokenizer: Text | None = None
    metrics_url: Url | None = None
    require: list[Annotated[str, BeforeValidator(_area_or_client)]] = []
    tolerances: list[Annotated[Tolerance, _one_of(list(Tolerance))]] = []
    known_failures: list[KnownFailure] = []
    prices: Prices | None = None
    rate_limit: RateLimit | None = None
    moderation: Moderation | None = None

    @field_validator("require", "tolerances", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @classmethod
    def advice_for_unknown_key(cls, key: str) -> str | None:
        if key in ("api_key", "apikey", "key", "token"):
            return "A key is never written in a file: put it in an environment variable and name that in api_key_env."
        return None
