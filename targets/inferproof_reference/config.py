"""The gateway's configuration: one TOML file, one table per concern. docs/reference.md describes every key."""

import ipaddress
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from inferproof_base.files import Settings, suggest

FORMAT_VERSION = 1
CANARY_INPUT, CANARY_OUTPUT = "CANARY-IN-41", "CANARY-OUT"


def _url_with(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(f"must be a URL that starts with {' or '.join(f'{name}://' for name in schemes)}.")
        return url.rstrip("/")

    return AfterValidator(check)


HttpUrl = Annotated[str, _url_with("http", "https")]
Seconds = Annotated[float, Field(gt=0, le=31 * 86_400)]
Milliseconds = Annotated[float, Field(ge=0, le=600_000)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=128)]
Text = Annotated[str, Field(min_length=1)]
Price = Annotated[Decimal, Field(ge=0, max_digits=18, decimal_places=9)]
Pool = Literal["large", "small", "embedding"]
Unscreened = Literal["images", "audio", "files", "token_ids"]


class Server(Settings):
    host: Text = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    max_body_bytes: Count = 16 << 20
    max_nesting: int = Field(default=64, ge=8, le=200)
    client_timeout_s: Seconds = 60.0
    keep_alive_s: Seconds = 5.0
    drain_s: Seconds = 5.0
    timing_headers: bool = True

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


class Tls(Settings):
    certificate: Path | None = None
    private_key: Path | None = None
    local_ca: Path | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.certificate is None) != (self.private_key is None) or bool(self.certificate) == bool(self.local_ca):
            raise ValueError("give either certificate and private_key, or local_ca (a folder).")
        return self


class Key(Settings):
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    env: Text | None = None
    requests: Count | None = None
    tokens: Count | None = None
    concurrency: Count | None = None
    window_s: Seconds = 60.0

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.sha256 is None) == (self.env is None):
            raise ValueError("give either sha256 (the key's hash) or env (the variable that holds the key).")
        return self

    @property
    def is_limited(self) -> bool:
        return bool(self.requests or self.tokens or self.concurrency)


class Limiter(Settings):
    redis_url: Annotated[str, _url_with("redis", "rediss")] | None = None
    redis_password_env: Text | None = None
    timeout_s: Seconds = 1.0
    lease_s: Seconds = 10.0
    when_redis_is_down: Literal["refuse", "local"] = "refuse"


class Balancer(Settings):
    regions: list[Text] = Field(default_factory=list)
    health_interval_s: Seconds = 2.0


class Cluster(Settings):
    region: Text


class Prices(Settings):
    """Per million tokens."""

    input: Price = Decimal(0)
    output: Price = Decimal(0)
    cached_input: Price | None = None


class Model(Settings):
    pool: Pool = "small"
    aliases: list[Text] = Field(default_factory=list)
    engine_model: Text | None = None
    tokenizer: Text | None = None
    context_window: Count | None = None
    vision: bool = True
    prices: Prices = Prices()


class Replica(Settings):
    url: HttpUrl
    model: Text
    cluster: Name = "local"
    kind: Literal["vllm", "simulated", "url"] = "url"
    api_key_env: Text | None = None
    capacity: Count = 2048
    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"


class Router(Settings):
    queue_size: int = Field(default=256, ge=0)
    queue_timeout_s: Seconds = 10.0


class Upstream(Settings):
    connect_timeout_s: Seconds = 5.0
    first_byte_timeout_s: Seconds = 300.0
    idle_timeout_s: Seconds = 60.0


class Moderation(Settings):
    classifier: Literal["phrases", "model", "url"] = "phrases"
    phrases: list[Text] = Field(default_factory=lambda: [CANARY_INPUT, CANARY_OUTPUT])
    model: Text | None = None
    labels: list[Text] | None = None
    threshold: float = Field(default=0.5, gt=0, le=1)
    url: HttpUrl | None = None
    api_key_env: Text | None = None
    timeout_s: Seconds = 10.0
    unscreened: list[Unscreened] | None = None

    @property
    def passes_unscreened(self) -> Sequence[str]:
        """Phrases are about text, so by default they stop no picture. With no phrase there is no filter."""
        if self.unscreened is not None:
            return self.unscreened
        if self.classifier != "phrases":
            return ()
        return ("images",) if self.phrases else get_args(Unscreened)

    @model_validator(mode="after")
    def _classifier_has_its_source(self) -> Self:
        if (self.classifier == "url") != (self.url is not None):
            raise ValueError('url and classifier = "url" go together. Give both or neither.')
        if self.classifier == "phrases" and (self.model or self.labels):
            raise ValueError('model and labels have no effect on phrase rules. Add classifier = "model".')
        return self


class Billing(Settings):
    ledger: Path = Path("ledger.sqlite3")
    currency: Text = "USD"
    flush_interval_s: Seconds = 0.25
    max_file_bytes: Count = 50 << 20
    batch_concurrency: int = Field(default=4, ge=1, le=1024)


class Tracing(Settings):
    otlp_url: HttpUrl
    service_name: Text = "inferproof"


class Delays(Settings):
    gateway: Milliseconds = 0
    balancer: Milliseconds = 0
    tokenizer: Milliseconds = 0
    router: Milliseconds = 0
    prefill: Milliseconds = 0
    decode: Milliseconds = 0
    postprocess: Milliseconds = 0
    billing: Milliseconds = 0


class Config(Settings):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    server: Server = Server()
    tls: Tls | None = None
    keys: dict[Name, Key] = Field(default_factory=dict)
    limiter: Limiter = Limiter()
    balancer: Balancer = Balancer()
    clusters: dict[Name, Cluster] = Field(default_factory=dict)
    models: dict[Text, Model] = Field(default_factory=dict)
    replicas: dict[Name, Replica] = Field(default_factory=dict)
    router: Router = Router()
    upstream: Upstream = Upstream()
    moderation: Moderation = Moderation()
    billing: Billing = Billing()
    tracing: Tracing | None = None
    delays_ms: Delays = Delays()

    @field_validator("format_version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"this inferproof reads version {FORMAT_VERSION}, not {version}. Upgrade inferproof.")
        return version

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, replica in self.replicas.items():
            _require(replica.model, self.models, f"replicas.{name}.model", "[models]")
            _require(replica.cluster, [*self.clusters, "local"], f"replicas.{name}.cluster", "[clusters]")
        if self.balancer.regions:
            for name, cluster in self.clusters.items():
                _require(cluster.region, self.balancer.regions, f"clusters.{name}.region", "balancer.regions")
        taken = set(self.models)
        for name, model in self.models.items():
            for alias in model.aliases:
                if alias in taken:
                    raise ValueError(f"models.{name}.aliases: {alias!r} already names a model. Use it once.")
                taken.add(alias)
        return self


def _require(name: str, known: Iterable[str], place: str, table: str) -> None:
    if name not in known:
        advice = suggest(name, list(known)) if known else "Add it there."
        raise ValueError(f"{place}: {name!r} is not in {table}. {advice}")
