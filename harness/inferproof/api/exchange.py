"""The immutable record of one call."""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from inferproof.api.reply import Reply
from inferproof.api.values import as_dict, as_int, as_list, as_str, parse_json
from inferproof.target import Key

CHAT, COMPLETIONS, RESPONSES = "/chat/completions", "/completions", "/responses"
EMBEDDINGS = "/embeddings"
GENERATION_ROUTES = (CHAT, COMPLETIONS, RESPONSES)
CAP_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens")


@dataclass(frozen=True)
class Request:
    """A call, apart from its target. It names which key to use and never holds one."""

    method: str
    path: str  # below the base URL
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()
    key: Key = "main"
    legal: bool = True  # False for a probe that the API does not allow, or that cannot succeed
    leave_after_events: int | None = None  # the client hangs up once a stream has sent this many

    @classmethod
    def post(cls, path: str, body: Any, *, key: Key = "main", legal: bool = True) -> "Request":
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        return cls("POST", path, text.encode(errors="backslashreplace"), key=key, legal=legal)

    @classmethod
    def get(cls, path: str, *, key: Key = "main", legal: bool = True) -> "Request":
        return cls("GET", path, key=key, legal=legal)

    def with_fields(self, **fields: Any) -> "Request":
        return replace(self, body=Request.post(self.path, self.json | fields).body)

    def without(self, *names: str) -> "Request":
        kept = {name: value for name, value in self.json.items() if name not in names}
        return replace(self, body=Request.post(self.path, kept).body)

    @cached_property
    def json(self) -> dict[str, Any]:
        return as_dict(parse_json(self.body)) if self.body else {}

    @property
    def generates(self) -> bool:
        return self.method == "POST" and self.path in GENERATION_ROUTES

    @property
    def streams(self) -> bool:
        return self.json.get("stream") is True

    @property
    def includes_usage(self) -> bool:
        return self.streams and as_dict(self.json.get("stream_options")).get("include_usage") is True

    @property
    def cap(self) -> int | None:
        """The most tokens that one choice may have."""
        caps = [cap for name in CAP_FIELDS if (cap := as_int(self.json.get(name))) is not None and cap > 0]
        return max(caps, default=None)

    @property
    def choice_count(self) -> int:
        """`n`, times the number of prompts on the legacy route."""
        prompts = as_list(self.json.get("prompt"))
        several = len(prompts) if prompts and not isinstance(prompts[0], int) else 1
        return max(as_int(self.json.get("n")) or 1, 1) * several

    @property
    def stops(self) -> list[str]:
        stop = self.json.get("stop")
        entries = [stop] if isinstance(stop, str) else as_list(stop)
        return [entry for entry in entries if as_str(entry)]


class Ending(StrEnum):
    """How the connection ended."""

    COMPLETE = "complete"  # HTTP framing was whole, whatever the body says
    LEFT = "left"  # the client hung up on purpose
    OVERRUN = "overrun"  # the client hung up on a reply far longer than was asked for
    TIMEOUT = "timeout"
    BROKEN = "broken"  # reset, or closed in mid-message
    NO_CONNECTION = "no-connection"


@dataclass(frozen=True, eq=False)
class Exchange:
    """Times are seconds after `started_s`, which is on the monotonic clock."""

    request: Request
    started_s: float
    ended_s: float
    ending: Ending
    status: int | None = None
    headers: tuple[tuple[str, str], ...] = ()  # names in lower case
    reads: tuple[tuple[float, bytes], ...] = ()  # the body as it arrived
    headers_s: float | None = None
    sent_s: float | None = None  # when the last byte of the request was written
    connected_s: float | None = None  # None on a reused connection
    secured_s: float | None = None  # when the TLS handshake ended
    problem: str = ""  # the transport's own words, where it did not end well
    unix_time: float = 0.0

    def header(self, name: str) -> str | None:
        values = [value for other, value in self.headers if other == name]
        return ", ".join(values) if values else None

    @cached_property
    def body(self) -> bytes:
        return b"".join(data for _, data in self.reads)

    @cached_property
    def reply(self) -> Reply:
        return Reply(self.reads, (self.header("content-type") or "").lower(), self.status)

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def ok(self) -> bool:
        """Accepted, received to its end, and without an error inside."""
        return self.accepted and self.ending is Ending.COMPLETE and self.reply.error is None

    @property
    def answered(self) -> bool:
        """`ok`, with at least one choice."""
        return self.ok and bool(self.reply.choices)

    @property
    def refused(self) -> bool:
        """Turned down for good: a 4xx that no client retries."""
        return self.status is not None and 400 <= self.status < 500 and self.status not in (408, 409, 429)

    @property
    def request_id(self) -> str | None:
        names = ("x-request-id", "request-id", "apim-request-id", "x-amzn-requestid", "x-litellm-call-id")
        return next(filter(None, map(self.header, names)), None)

    def summary(self) -> str:
        """One line on how the call went."""
        if self.status is None:
            return f"no reply ({self.problem or self.ending})"
        detail = self.reply.error.message if self.reply.error else self.body[:400].decode(errors="replace")
        ending = "" if self.ending is Ending.COMPLETE else f", {self.ending}"
        return f"HTTP {self.status}{ending}: {' '.join(detail.split())[:200]}"
