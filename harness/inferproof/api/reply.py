"""What a reply said, in one shape for chat, completions and Responses, streamed or not.

Reading is lenient on purpose: a malformed field is one rule's finding and must not blind the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inferproof.api.sse import BOM, Event, EventStream, parse_events
from inferproof.api.values import as_dict, as_int, as_list, as_str, parse_json

_NO_STREAM = EventStream((), (), "")
_CHUNK = "chat.completion.chunk"
_PLAIN_CHUNK = frozenset(
    {"id", "object", "created", "model", "choices", "system_fingerprint", "service_tier", "obfuscation"}
)
_PLAIN_ENTRY = frozenset({"index", "delta"})
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")
_INCOMPLETE_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class Choice:
    index: int
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    logprobs: list[Any] = field(default_factory=list)
    finish_reason: str | None = None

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
    def __init__(self, reads: Sequence[tuple[float, bytes]], content_type: str, status: int | None) -> None:
        body = b"".join(data for _, data in reads)
        start = body[:4096].removeprefix(BOM).lstrip()
        looks_like_events = start.startswith((b"data:", b"event:", b"id:", b"retry:", b":"))
        self.streamed = looks_like_events or ("text/event-stream" in content_type and not start.startswith(b"{"))
        self.json: Any = None if self.streamed else parse_json(body)
        self.usage: Usage | None = None
        self.error: ApiError | None = None
        self.token_times_s: list[float] = []  # when each event with text, reasoning or a tool fragment arrived
        self._choices: dict[int, Choice] = {}
        self._calls: dict[tuple[int, int], ToolCall] = {}
        self.stream = parse_events(reads, self._read_event) if self.streamed else _NO_STREAM
        self._read(as_dict(self.json), None)
        if self.error is None and status is not None and status >= 400:
            self.error = _error(self.json if isinstance(self.json, dict) else body[:2000].decode(errors="replace"))
        self.choices = [self._choices[index] for index in sorted(self._choices)]

    @property
    def events(self) -> tuple[Event, ...]:
        return self.stream.events

    @cached_property
    def chunks(self) -> list[dict[str, Any]]:
        """The events that are JSON objects."""
        return [event.json for event in self.events if isinstance(event.json, dict)]

    @cached_property
    def entries(self) -> list[dict[str, Any]]:
        """The objects in `choices` as they were sent, from the body or from each chunk in turn."""
        bodies = self.chunks if self.streamed else [as_dict(self.json)]
        return [entry for body in bodies for entry in as_list(body.get("choices")) if isinstance(entry, dict)]

    @property
    def done(self) -> bool:
        return any(event.is_done for event in self.events)

    @property
    def text(self) -> str:
        return self.choices[0].text if self.choices else ""

    @property
    def finish_reason(self) -> str | None:
        return self.choices[0].finish_reason if self.choices else None

    def _read_event(self, event: Event) -> None:
        """A chunk that only adds text, as nearly all do, takes a short cut: load reads every token."""
        body = event.json
        try:
            [entry] = body["choices"]
            text, choice = entry["delta"]["content"], self._choices[entry["index"]]
            plain = len(entry["delta"]) == 1 and type(text) is str and type(entry["index"]) is int
        except (KeyError, TypeError, ValueError):
            plain = False
        if plain and text and _only(entry, _PLAIN_ENTRY) and _only(body, _PLAIN_CHUNK) and body.get("object") == _CHUNK:
            choice.text += text
            self.token_times_s.append(event.at_s)
        else:
            self._read(as_dict(body), event.at_s)

    def _read(self, body: dict[str, Any], at_s: float | None) -> None:
        kind = as_str(body.get("type"))
        if body.get("error"):
            self.error = self.error or _error(body["error"])
        elif "error" in (kind, body.get("object")):
            self.error = self.error or _error(body)
        self.usage = _usage(body) or self.usage
        produced = False
        for entry in as_list(body.get("choices")):
            produced |= self._read_choice(as_dict(entry))
        if kind.startswith("response."):
            produced = self._read_response_event(kind, body)
        elif body.get("object") == "response":
            self._read_response(body)
        if produced and at_s is not None:
            self.token_times_s.append(at_s)

    def _choice(self, index: int) -> Choice:
        if index not in self._choices:
            self._choices[index] = Choice(index)
        return self._choices[index]

    def _read_choice(self, entry: dict[str, Any]) -> bool:
        index = as_int(entry.get("index"))
        if not self.streamed and (index is None or index in self._choices):
            index = max(self._choices, default=-1) + 1  # whole choices that share an index stay apart
        choice = self._choice(index or 0)
        part = as_dict(entry.get("delta") or entry.get("message"))
        text = as_str(part.get("content")) or as_str(entry.get("text"))
        reasoning = as_str(part.get("reasoning_content")) or as_str(part.get("reasoning"))
        refusal, calls = as_str(part.get("refusal")), as_list(part.get("tool_calls"))
        choice.text += text
        choice.reasoning += reasoning
        choice.refusal += refusal
        choice.logprobs += as_list(as_dict(entry.get("logprobs")).get("content"))
        choice.finish_reason = choice.finish_reason or as_str(entry.get("finish_reason")) or None
        for fragment in calls:
            self._read_call(choice, as_dict(fragment))
        return bool(text or reasoning or refusal or calls)

    def _read_call(self, choice: Choice, fragment: dict[str, Any]) -> None:
        function = as_dict(fragment.get("function"))
        position = as_int(fragment.get("index")) if self.streamed else len(choice.tool_calls)
        if position is None:
            position = len(choice.tool_calls) - (0 if function.get("name") or not choice.tool_calls else 1)
        call = self._calls.get((choice.index, position))
        if call is None:
            call = self._calls[choice.index, position] = ToolCall()
            choice.tool_calls.append(call)
        name = as_str(function.get("name"))
        call.id = call.id or as_str(fragment.get("id"))
        call.name += "" if name == call.name else name
        call.arguments += as_str(function.get("arguments"))

    def _read_response_event(self, kind: str, event: dict[str, Any]) -> bool:
        delta, choice = as_str(event.get("delta")), self._choice(0)
        if kind == "response.output_text.delta":
            choice.text += delta
        elif kind.startswith("response.reasoning"):
            choice.reasoning += delta
        elif kind in _RESPONSE_ENDS:
            response = as_dict(event.get("response"))
            self.usage = _usage(response) or self.usage
            self.error = self.error or (_error(response["error"]) if response.get("error") else None)
            self._read_response(response)
        return bool(delta)

    def _read_response(self, response: dict[str, Any]) -> None:
        choice = self._choice(0)
        for item in map(as_dict, as_list(response.get("output"))):
            text = "".join(as_str(as_dict(part).get("text")) for part in as_list(item.get("content")))
            if item.get("type") == "function_call":
                choice.tool_calls.append(ToolCall(*(as_str(item.get(key)) for key in ("call_id", "name", "arguments"))))
            elif item.get("type") == "message" and not self.streamed:
                choice.text += text
            elif item.get("type") == "reasoning" and not self.streamed:
                choice.reasoning += text
        if response.get("status") == "completed":
            choice.finish_reason = "tool_calls" if choice.tool_calls else "stop"
        elif response.get("status") == "incomplete":
            reason = as_str(as_dict(response.get("incomplete_details")).get("reason"))
            choice.finish_reason = _INCOMPLETE_REASONS.get(reason, "incomplete")


def _only(fields: dict[str, Any], names: frozenset[str]) -> bool:
    """Every other field is absent or null."""
    for name in fields.keys() - names:  # noqa: SIM110 (a generator would double the time)
        if fields[name] is not None:
            return False
    return True


def _usage(body: dict[str, Any]) -> Usage | None:
    raw, vendor = body.get("usage"), False
    if not raw:
        raw = next((as_dict(value).get("usage") for name, value in body.items() if name.startswith("x_")), None)
        vendor = True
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
