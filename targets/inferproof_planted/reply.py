"""A reply on its way to the client."""

import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import orjson
from multidict import CIMultiDict

from inferproof_planted.events import Event, Events, Json, encode

Pieces = AsyncIterator[bytes]

_MESSAGES_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    529: "overloaded_error",
}


def messages_error(error: Json, status: int) -> Json:
    """An OpenAI error object as a Messages error body. `code` and `param` stay, for the hooks that read them."""
    kind = _MESSAGES_ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    if error.get("code") == "context_length_exceeded":  # here, clients know it by these words
        error = error | {"message": f"prompt is too long: {error.get('message')}"}
    return {"type": "error", "error": error | {"type": kind}}


@dataclass
class Reply:
    """What is sent is `events` if there are any, else `raw` if it is set, else `body`."""

    status: int = 200
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    body: Json = field(default_factory=dict)
    raw: bytes | None = None
    events: Events | None = None
    recoders: list[Callable[[Pieces], Pieces]] = field(default_factory=list)
    needs_route_shape: bool = False  # an error made by `refusal`, still in OpenAI's shape whatever the route

    @classmethod
    def of(cls, body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Self:
        own = CIMultiDict({"content-type": "application/json", "x-request-id": f"req_{uuid.uuid4().hex}"})
        own.update(headers or {})
        return cls(status, own, body)

    @classmethod
    def refusal(
        cls,
        status: int,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        type: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Self:
        """A well-formed error. The proxy gives it Anthropic's shape where the call was to /messages."""
        kind = type or ("invalid_request_error" if status < 500 else "server_error")
        reply = cls.of({"error": {"message": message, "type": kind, "param": param, "code": code}}, status, headers)
        reply.needs_route_shape = True
        return reply

    @classmethod
    def stream(cls, events: Iterable[Event]) -> Self:
        async def each() -> Events:
            for event in events:
                yield event

        reply = cls.of({}, headers={"content-type": "text/event-stream"})
        reply.events = each()
        return reply

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def error(self) -> Json:
        """The error object, to read or edit; empty if there is none."""
        error = self.body.get("error")
        return error if isinstance(error, dict) else {}

    @property
    def code(self) -> object:
        """The error's code, which on /messages stands among its details."""
        return self.error.get("code") or (self.error.get("details") or {}).get("error_code")

    @property
    def blocked(self) -> bool:
        """Whether a filter refused the prompt."""
        return self.code in ("content_filter", "invalid_prompt")

    def edit_json(self, edit: Callable[[Json], None]) -> None:
        """Edit the body now, or each of a stream's objects as it passes."""

        async def edited(events: Events) -> Events:
            async for event in events:
                if isinstance(event, dict):
                    edit(event)
                yield event

        if self.events is None:
            edit(self.body)
        else:
            self.events = edited(self.events)

    def pieces(self) -> Pieces:
        """The bytes to send: a piece for each event, or one for the whole body, until a recoder says otherwise."""

        async def plain() -> Pieces:
            if self.events is None:
                yield orjson.dumps(self.body) if self.raw is None else self.raw
            else:
                async for event in self.events:
                    yield encode(event)

        pieces = plain()
        for recode in self.recoders:
            pieces = recode(pieces)
        return pieces
