"""Exchanges as they are stored, in reports and in recordings (JSON Lines, one exchange a line)."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.target import Key
from inferproof.target.compression import COMPRESSED, MAX_BODY_BYTES, compress, decompress
from inferproof.target.redaction import Redactor
from inferproof_base.errors import ConfigError
from inferproof_base.files import read_text, write_text

FORMAT_VERSION = 1
_PACK_ABOVE_BYTES = 16_384
_SECRET_HEADERS = frozenset({"set-cookie", "cookie", "authorization", "proxy-authorization", "api-key", "x-api-key"})


class StoredBytes(BaseModel):
    """Text where possible, so that people can read it and keys in it can be masked."""

    text: str = ""
    encoding: Literal["utf-8", "latin-1", "zlib+base64"] = "utf-8"

    @classmethod
    def of(cls, data: bytes, *, pack: bool = False) -> Self:
        if pack:
            return cls(text=compress(data), encoding=COMPRESSED)
        try:
            return cls(text=data.decode())
        except UnicodeDecodeError:
            return cls(text=data.decode("latin-1"), encoding="latin-1")

    def data(self) -> bytes:
        if self.encoding != COMPRESSED:
            return self.text.encode(self.encoding, errors="replace")
        if (data := decompress(self.text)) is None:
            raise ConfigError("A stored request body is damaged.", fix="Use the file as it was written.")
        return data


class StoredRequest(BaseModel):
    method: str
    path: str
    body: StoredBytes = StoredBytes()
    headers: list[tuple[str, str]] = []
    key: Key = "main"
    legal: bool = True
    leave_after_events: int | None = None
    key_header: Literal["x-api-key", "Authorization"] | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        fields = {name: getattr(request, name) for name in cls.model_fields}
        fields["body"] = StoredBytes.of(request.body, pack=len(request.body) > _PACK_ABOVE_BYTES)
        return cls(**fields)

    def restore(self) -> Request:
        if not self.path.startswith("/"):  # after a bare host, "@other" or ".other" would take the key elsewhere
            raise ConfigError("A stored request's path does not start with /.", fix="Use the file as it was written.")
        fields: dict[str, Any] = dict(self) | {"body": self.body.data(), "headers": tuple(self.headers)}
        return Request(**fields)


class StoredExchange(BaseModel):
    request: StoredRequest
    started_s: float
    ended_s: float
    ending: Ending
    status: int | None = None
    headers: list[tuple[str, str]] = []
    body: StoredBytes = StoredBytes()
    reads: list[tuple[float, int]] = []  # arrival time and size; their sum exceeds a body that was shortened
    headers_s: float | None = None
    sent_s: float | None = None
    connected_s: float | None = None
    secured_s: float | None = None
    problem: str = ""
    unix_time: float = 0.0

    @classmethod
    def of(cls, exchange: Exchange, max_body_bytes: int = MAX_BODY_BYTES) -> Self:
        if exchange.lists_account_data:
            exchange = replace(exchange, reads=())
        fields = {name: getattr(exchange, name) for name in cls.model_fields}
        fields |= {
            "request": StoredRequest.of(exchange.request),
            "headers": [(name, "***" if name in _SECRET_HEADERS else value) for name, value in exchange.headers],
            "body": StoredBytes.of(exchange.body[:max_body_bytes]),
            "reads": [(round(at_s, 6), len(data)) for at_s, data in exchange.reads[: max_body_bytes // 16]],
        }
        return cls(**fields)

    def restore(self) -> Exchange:
        body = self.body.data()
        ends = accumulate(size for _, size in self.reads)
        reads = tuple((at_s, body[end - size : end]) for (at_s, size), end in zip(self.reads, ends, strict=True))
        fields: dict[str, Any] = dict(self)
        fields |= {"request": self.request.restore(), "headers": tuple(self.headers), "reads": reads}
        del fields["body"]
        return Exchange(**fields)


def save_recording(path: Path, exchanges: Iterable[Exchange], redactor: Redactor) -> None:
    rows = [{"format_version": FORMAT_VERSION}]
    rows += [redactor.data(StoredExchange.of(one).model_dump(mode="json", exclude_defaults=True)) for one in exchanges]
    write_text(path, "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def load_recording(path: Path) -> list[Exchange]:
    lines = [(n, line) for n, line in enumerate(read_text(path, 4 * MAX_BODY_BYTES).split("\n"), 1) if line.strip()]
    if not lines or "".join(lines[0][1].split()) != f'{{"format_version":{FORMAT_VERSION}}}':
        raise ConfigError(
            f"{path} is not a recording of format version {FORMAT_VERSION}.", fix="If it is newer, upgrade inferproof."
        )
    exchanges = []
    for number, line in lines[1:]:
        try:
            exchanges.append(StoredExchange.model_validate_json(line).restore())
        except ValidationError:
            raise ConfigError(f"{path}, line {number}: not an exchange.", fix="Remove that line.") from None
    return exchanges
