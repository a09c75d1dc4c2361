"""report.json. A section is present when its part ran."""

import os
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from inferproof import __version__
from inferproof.results.audit import AuditResult
from inferproof.results.checks import CheckResult
from inferproof.results.clients import ClientResult
from inferproof.results.faults import FaultResult
from inferproof.results.fingerprint import Fingerprint
from inferproof.results.gaps import Gap
from inferproof.results.load import LoadResult
from inferproof.results.server import Server
from inferproof.results.stages import Latency, StageTime
from inferproof.results.upstream import UpstreamResult
from inferproof.target import PUBLIC_QUERY, Target
from inferproof.target.credentials import secrets_in_body
from inferproof.vocabulary import Area

_PRIVATE = {"base_url", "headers", "query", "proxy", "api_key_command", "metrics_url", "ca_bundle", "known_failures"}


class Withheld(BaseModel):
    """The names of what a request needed and the report leaves out."""

    headers: list[str] = []
    query: list[str] = []
    settings: list[str] = []

    @classmethod
    def of(cls, target: Target) -> Self | None:
        profile = target.profile
        withheld = cls(
            headers=list(profile.headers),
            query=[name for name in target.query if name not in PUBLIC_QUERY],
            settings=[name for name in ("api_key_command", "ca_bundle", "proxy") if getattr(profile, name)],
        )
        if any(secrets_in_body(profile.extra_body)):
            withheld.settings.append("extra_body")
        if "@" in urlsplit(profile.base_url).netloc:
            withheld.settings.append("login")
        return None if withheld == cls() else withheld


class TargetInfo(BaseModel):
    name: str
    base_url: str
    model: str
    server: Server | None = None
    engine: str | None = Field(default=None, description="What served the model, where inferproof started it.")
    simulated: bool = Field(default=False, description="The figures come from the simulated engine, not a model.")
    profile: dict[str, Any] = Field(default={}, description="The profile's settings that hold no secret.")
    withheld: Withheld | None = None

    @classmethod
    def of(cls, target: Target) -> Self:
        profile = target.profile.model_dump(mode="json", exclude_defaults=True, exclude=_PRIVATE)
        if query := {name: value for name, value in target.query.items() if name in PUBLIC_QUERY}:
            profile["query"] = query
        if os.path.isabs(profile.get("tokenizer", "")):
            profile["tokenizer"] = Path(profile["tokenizer"]).name  # reports are sent to others
        return cls(
            name=target.name,
            base_url=target.base_url,
            model=target.model,
            profile=profile,
            withheld=Withheld.of(target),
        )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.machine()


class Machine(BaseModel):
    """Where inferproof ran."""

    system: str = Field(default_factory=lambda: f"{platform.system()} {platform.machine()}")
    processor: str = Field(default_factory=_processor)
    cores: int = Field(default_factory=lambda: os.cpu_count() or 1)
    python: str = Field(default_factory=platform.python_version)


class Spent(BaseModel):
    requests: int = 0
    tokens: int = 0


class Problem(BaseModel):
    """A part that could not run, or not to its end."""

    part: str
    message: str


class TextSize(BaseModel):
    """What the endpoint bills for a fixed text, without the chat template."""

    name: str
    characters: int = Field(ge=1, le=10**6)
    tokens: int = Field(ge=1, le=10**6)


class Report(BaseModel):
    format_version: Literal[2] = 2
    inferproof_version: str = __version__
    started: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    duration_s: float = 0.0
    target: TargetInfo
    machine: Machine = Field(default_factory=Machine)
    seed: int
    spent: Spent = Spent()
    interrupted: bool = False
    problems: list[Problem] = []
    gaps: list[Gap] = Field(default=[], description="What was asked for and not measured. A load lists its own.")
    routes: dict[str, str] = Field(default={}, description='For each route, "tested" or why it was not.')
    called_route: str | None = Field(default=None, description="The one route that chaos and stages called.")
    required: list[Area] = Field(default=[], description="Areas in which unsupported or inconclusive fails the run.")
    fail_on: str = Field(default="fail", pattern="^(fail|warn|inconclusive)$", description="The gate of this run.")
    narrowed: list[Area] = Field(default=[], description="Areas of whose rules the user left some out.")
    traits: dict[str, bool | int | str] = Field(default={}, description="What the checks measured about the model.")
    checks: list[CheckResult] | None = None
    clients: list[ClientResult] = Field(default=[], description="Each agent client, on each route that it uses.")
    texts: list[TextSize] = Field(default=[], description="The same fixed texts in every report.")
    fingerprint: Fingerprint | None = Field(default=None, description="By which `compare` tells models apart.")
    upstream: UpstreamResult | None = Field(default=None, description="Present if the engine was checked too.")
    audit: AuditResult | None = Field(default=None, description="Present if `checks` judge recorded traffic.")
    load: LoadResult | None = None
    stages: list[StageTime] | None = None
    latency: Latency | None = Field(default=None, description="What explains `stages`; present whenever that is.")
    faults: list[FaultResult] | None = None

    @property
    def load_checks(self) -> list[CheckResult]:
        return self.load.checks if self.load else []

    @property
    def owed(self) -> list[CheckResult | FaultResult]:
        """The results that should have a verdict. A load owes none, but its errors count."""
        return [*(self.checks or []), *(self.load.unjudged if self.load else []), *(self.faults or [])]
