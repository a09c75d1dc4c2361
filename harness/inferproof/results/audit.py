"""What an audit read."""

from pydantic import BaseModel, Field


class RecordedAt(BaseModel):
    host: str
    file: str
    call: int = Field(description="Its place in the file, counted from 1.")


class AuditedHost(BaseModel):
    host: str
    calls: int
    failing_calls: int = Field(description="Those that broke a MUST.")
    passed: int = Field(description="The rules that had evidence, and held.")
    fail: list[str]
    warn: list[str]


class AuditResult(BaseModel):
    files: int = 0
    hosts: list[AuditedHost] = []
    skipped: dict[str, int] = Field(default={}, description="The calls that were not judged, by reason.")
