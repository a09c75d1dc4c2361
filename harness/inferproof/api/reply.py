"""What a reply said, in one shape for every route, streamed or not.

Reading is lenient on purpose: a malformed field is one rule's finding and must not blind the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from inferproof.api.prompt import Json, Reasoning, Text, ToolCall, Turn
from inferproof.api.sse import BOM, Event, EventStream, parse_events
from inferproof.api.values import as_dict, as_int, as_str, dicts, parse_json

_NO_STREAM = EventStream((), (), "")
DONE: Json = {}  # stands for `data: [DONE]`, which closes a stream only on some routes
Reader = Callable[["Reply", Json], bool]  # adds a body or an event to the reply, and says whether it held output


@dataclass
class Choice:
    index: int
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    logprobs: list[Any] = field(default_factory=list)
    finish_reason: str | None = None  # in chat's words
    reasoning_signature: str = ""
    reasoning_id: str = ""
    answers: list[str] = field(default_factory=list, compare=False)  # where `text` joins several messages
    summarised: bool = False  # `reasoning` is a summary, which another model may have written, and is not billed
    reasoning_fields: Json = field(default_factory=dict)
    calls_by_position: dict[int, ToolCall] = field(default_factory=dict, compare=False, repr=False)
    pieces: list[str] = field(default_factory=list, compare=False, repr=False)  # a stream's text, delta by delta

    def add_text(self, piece: str) -> None:
        if piece:
            self.text += piece
            self.pieces.append(piece)

    def call(self, position: int) -> ToolCall:
        """The call that a stream knows by this number; a new one if there is none."""
        if position not in self.calls_by_position:
            self.tool_calls.append(self.calls_by_position.setdefault(position, ToolCall()))
        return self.calls_by_position[position]

    def as_turn(self) -> Turn:
        """As a client sends it back."""
        thought = Reasoning(self.reasoning, self.reasoning_signature, self.reasoning_id, self.reasoning_fields)
        said = [Text(self.text)] * bool(self.text)
        thinks = bool(thought.text or thought.signature or thought.fields)
        return Turn("assistant", (*[thought] * thinks, *said, *self.tool_calls))

    @property
    def generated(self) -> str:
        """Everything visible that the model produced."""
        return self.reasoning + self.text + self.refusal + "".join(c.name + c.arguments for c in self.tool_calls)


@dataclass(frozen=True)
class Usage:
    """A count is None where it is absent or not an integer."""

    prompt: int | None
    completion: int | None
    total: int | None
    cached: int | None
    reasoning: int | None
    raw: dict[str, Any]
    in_vendor_field: bool = False


class Counts(NamedTuple):
    """A usage in which every count that is missing is 0."""

    prompt: int = 0
    completion: int = 0
    cached: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class ApiError:
    message: str
    type: str
    code: str
    raw: Any

    @property
    def words(self) -> str:
        """All that it says, in lower case, for recognising a kind of error by its shape."""
        return str(self.raw).lower()


class Reply:
    def __init__(
        self, reads: Sequence[tuple[float, bytes]], content_type: str, status: int | None, read: Reader
    ) -> None:
        body = b"".join([data for _, data in reads])
        start = body[:4096].removeprefix(BOM).lstrip()
        looks_like_events = start.startswith((b"data:", b"event:", b"id:", b"retry:", b":"))
        self.streamed = looks_like_events or ("text/event-stream" in content_type and not start.startswith(b"{"))
        self.json: Any = None if self.streamed else parse_json(body)
        self.usage: Usage | None = None
        self.error: ApiError | None = None
        self.token_times_s: list[float] = []  # when each event with text, reasoning or a tool fragment arrived
        self.by_index: dict[int, Choice] = {}
        self.done = False  # the route's closing event arrived

        def read_event(event: Event) -> None:
            if type(event.json) is dict:
                if read(self, event.json):
                    self.token_times_s.append(event.at_s)
            elif event.is_done:
                read(self, DONE)

        self.stream = parse_events(reads, read_event) if self.streamed else _NO_STREAM
        if isinstance(self.json, dict):
            read(self, self.json)
        if self.error is None and status is not None and status >= 400:
            self.error = _error(self.json if isinstance(self.json, dict) else body[:2000].decode(errors="replace"))
        self.choices = [self.by_index[index] for index in sorted(self.by_index)]

    @property
    def events(self) -> tuple[Event, ...]:
        return self.stream.events

    @cached_property
    def chunks(self) -> list[dict[str, Any]]:
        """The events that are JSON objects."""
        return [event.json for event in self.events if isinstance(event.json, dict)]

    @property
    def bodies(self) -> list[Json]:
        """The chunks of a stream, or else the one body."""
        return self.chunks if self.streamed else [as_dict(self.json)]

    @cached_property
    def entries(self) -> list[dict[str, Any]]:
        """The objects in `choices` as they were sent, from the body or from each chunk in turn."""
        return [entry for body in self.bodies for entry in dicts(body.get("choices"))]

    @property
    def text(self) -> str:
        return self.choices[0].text if self.choices else ""

    @property
    def finish_reason(self) -> str | None:
        return self.choices[0].finish_reason if self.choices else None

    @property
    def finished(self) -> bool:
        """It has choices, and each has a finish reason."""
        return bool(self.choices) and all(choice.finish_reason for choice in self.choices)

    @property
    def filtered(self) -> bool:
        return any(choice.finish_reason == "content_filter" for choice in self.choices)

    @property
    def counts(self) -> Counts:
        if (usage := self.usage) is None:
            return Counts()
        return Counts(usage.prompt or 0, usage.completion or 0, usage.cached or 0, usage.reasoning or 0)

    def choice(self, index: int) -> Choice:
        if index not in self.by_index:
            self.by_index[index] = Choice(index)
        return self.by_index[index]


def read_error(reply: Reply, body: Json) -> None:
    if body.get("error"):
        reply.error = reply.error or _error(body["error"])
    elif "error" in (body.get("type"), body.get("object")):
        reply.error = reply.error or _error(body)


def read_usage(reply: Reply, body: Json) -> bool:
    """An error, and counts as OpenAI spells them. The Reader of whatever generates no text."""
    read_error(reply, body)
    reply.usage = _usage(body) or reply.usage
    return False


def _usage(body: dict[str, Any]) -> Usage | None:
    raw, vendor = body.get("usage"), False
    if not raw and "x_" in "".join(body):
        vendors = [name for name in body if name[:2] == "x_"]
        raw, vendor = vendors and as_dict(body[vendors[0]]).get("usage"), True
    if not raw or not isinstance(raw, dict):
        return None
    prompt, completion = ("prompt", "completion") if "prompt_tokens" in raw else ("input", "output")
    if f"{prompt}_tokens" not in raw and "completion_tokens" in raw:
        prompt, completion = "prompt", "completion"
    return Usage(
        prompt=as_int(raw.get(f"{prompt}_tokens")),
        completion=as_int(raw.get(f"{completion}_tokens")),
        total=as_int(raw.get("total_tokens")),
        cached=as_int(as_dict(raw.get(f"{prompt}_tokens_details")).get("cached_tokens")),
        reasoning=as_int(as_dict(raw.get(f"{completion}_tokens_details")).get("reasoning_tokens")),
        raw=raw,
        in_vendor_field=vendor,
    )


def _error(raw: Any) -> ApiError:
    fields = as_dict(raw)
    message = fields.get("message") or fields.get("detail") or raw
    code = fields.get("code")
    return ApiError(str(message), as_str(fields.get("type")), "" if code is None else str(code), raw)
