"""The immutable record of one call."""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from inferproof.api.prompt import Json, Prompt
from inferproof.api.refusal import INCIDENTAL, Refusal, classify
from inferproof.api.reply import Reply, read_usage
from inferproof.api.route import Route
from inferproof.api.routes import BY_PATH
from inferproof.api.values import as_dict, as_int, as_str, parse_json
from inferproof.target import Key

EMBEDDINGS, MODERATIONS = "/embeddings", "/moderations"
_ID_HEADERS = ("x-request-id", "request-id", "apim-request-id", "x-amzn-requestid", "x-litellm-call-id")
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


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
    key_header: str | None = None  # in place of the profile's

    @classmethod
    def of(
        cls, route: Route, prompt: Prompt, cap_field: str | None = None, *, defaults: Json | None = None
    ) -> "Request":
        """`defaults` are fields that hold where the prompt says nothing."""
        if lacking := prompt.features - route.features:
            raise ValueError(f"{route.path} cannot express {' or '.join(sorted(lacking))}")
        body = _body(route, prompt, cap_field)
        body |= {name: value for name, value in (defaults or {}).items() if name not in body}
        return cls("POST", route.path, encode_body(body), route.headers)

    @classmethod
    def post(cls, path: str, body: Any, *, key: Key = "main", legal: bool = True) -> "Request":
        return cls("POST", path, encode_body(body), key=key, legal=legal)

    @classmethod
    def get(cls, path: str, *, key: Key = "main", legal: bool = True) -> "Request":
        return cls("GET", path, key=key, legal=legal)

    def changed(self, **options: Any) -> "Request":
        """With other values for these fields of its Prompt. All else stays as it is spelt."""
        assert self.route is not None
        prompt = replace(self.prompt, **options)
        if lacking := prompt.features - self.prompt.features - self.route.features:
            raise ValueError(f"{self.path} cannot express {' or '.join(sorted(lacking))}")
        before, after = (_body(self.route, one, self.cap_field) for one in (self.prompt, prompt))
        new = {name: value for name, value in after.items() if name not in before or before[name] != value}
        return self.without(*before.keys() - after.keys()).with_fields(**new)

    def with_fields(self, **fields: Any) -> "Request":
        """In its route's own spelling."""
        return replace(self, body=encode_body(self.json | fields))

    def respelt(self, old: bytes, new: bytes) -> "Request":
        """With one piece of its compact JSON replaced, wherever the route nests that."""
        if old not in self.body:
            raise ValueError(f"The body does not hold {old!r}")
        return replace(self, body=self.body.replace(old, new, 1))

    def without(self, *names: str) -> "Request":
        kept = {name: value for name, value in self.json.items() if name not in names}
        return replace(self, body=encode_body(kept))

    @cached_property
    def json(self) -> dict[str, Any]:
        return as_dict(parse_json(self.body)) if self.body else {}

    @property
    def route(self) -> Route | None:
        """None for whatever generates no text."""
        return BY_PATH.get(self.path) if self.method == "POST" else None

    @property
    def route_name(self) -> str:
        """Under which its results are kept: also `embeddings`, `models` and so on."""
        return BY_PATH[self.path].name if self.path in BY_PATH else self.path.partition("?")[0].split("/")[1]

    @property
    def generates(self) -> bool:
        return self.route is not None

    @cached_property
    def prompt(self) -> Prompt:
        """What it asks, as far as that can be read."""
        if self.route is None:
            return Prompt()
        caps = [cap for name in self.route.cap_fields if (cap := as_int(self.json.get(name))) and cap > 0]
        return replace(self.route.decode(self.json), model=as_str(self.json.get("model")), cap=max(caps, default=None))

    @property
    def cap_field(self) -> str | None:
        return next((name for name in self.route.cap_fields if name in self.json), None) if self.route else None

    @property
    def cap(self) -> int | None:
        return self.prompt.cap

    @property
    def streams(self) -> bool:
        return self.prompt.stream

    @property
    def includes_usage(self) -> bool:
        return self.prompt.stream_usage

    @property
    def choice_count(self) -> int:
        return self.prompt.n

    @property
    def stops(self) -> list[str]:
        return list(self.prompt.stops)


def _body(route: Route, prompt: Prompt, cap_field: str | None) -> Json:
    cap = {} if prompt.cap is None else {cap_field or route.cap_fields[0]: prompt.cap}
    return {"model": prompt.model} | route.encode(prompt) | cap | prompt.extra


def encode_body(body: Any) -> bytes:
    return _COMPACT.encode(body).encode(errors="backslashreplace")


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

    @property
    def content_type(self) -> str:
        return (self.header("content-type") or "").lower()

    @cached_property
    def body(self) -> bytes:
        return b"".join([data for _, data in self.reads])

    @cached_property
    def reply(self) -> Reply:
        return Reply(
            self.reads, self.content_type, self.status, self.request.route.read if self.request.route else read_usage
        )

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

    @cached_property
    def refusal(self) -> Refusal | None:
        cause, route = classify(self.status, self.reply.error), self.request.route
        if cause is Refusal.SMALL_CAP and not (route and (self.request.cap or 0) >= route.least_cap):
            return Refusal.INVALID  # too small for any model
        return cause

    @property
    def final(self) -> bool:
        """A 4xx that no client retries."""
        return self.status is not None and 400 <= self.status < 500 and self.status not in (408, 409, 429)

    @property
    def refused(self) -> bool:
        """Turned down for good, and not for the account's limits or for what the model happened to write."""
        return self.final and self.refusal not in INCIDENTAL

    @property
    def lists_account_data(self) -> bool:
        """It may hold the account's own files, batches, stored replies or tuned models, so no report keeps its body."""
        path = self.request.path.partition("?")[0].rstrip("/")
        if self.request.method != "GET" or not self.accepted or not (path.count("/") == 1 or path in BY_PATH):
            return False
        return b'"ft:' in self.body if path == "/models" else self.reply.json is not None

    @property
    def request_id(self) -> str | None:
        return next(filter(None, map(self.header, filter(dict(self.headers).__contains__, _ID_HEADERS))), None)

    def summary(self) -> str:
        """One line on how the call went."""
        if self.status is None:
            return f"no reply ({self.problem or self.ending})"
        if self.lists_account_data:
            return f"HTTP {self.status} (the body is not kept, as it may list the account's data)"
        detail = self.reply.error.message if self.reply.error else self.body[:400].decode(errors="replace")
        ending = "" if self.ending is Ending.COMPLETE else f", {self.ending}"
        return f"HTTP {self.status}{ending}: {' '.join(detail.split())[:200]}"
