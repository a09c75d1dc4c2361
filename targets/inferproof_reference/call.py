"""What travels through the stages: the call, the work it asks for, and what comes back."""

import asyncio
import os
import time
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import orjson

from inferproof_reference.config import Key
from inferproof_reference.refusals import ApiError

Json = dict[str, Any]
Outcome = Literal["completed", "abandoned", "blocked", "failed"]


def json_object(text: str | bytes) -> Json | None:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


@dataclass(frozen=True, slots=True)
class Account:
    """The owner of a key."""

    name: str
    limits: Key


class Charge(NamedTuple):
    """A row of the ledger."""

    request_id: str
    account: str
    created_at: int
    route: str
    model: str
    batch_id: str | None
    outcome: Outcome
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    cost: str


class Clock:
    """Splits a call's time among the stages, with no gap and no overlap."""

    def __init__(self, delays_s: dict[str, float]) -> None:
        self.seconds: dict[str, float] = {}
        self._delays_s = dict(delays_s)
        self._mark = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Give the time since the last lap to `stage`."""
        now = time.perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0.0) + now - self._mark
        self._mark = now

    async def delay(self, stage: str) -> None:
        """Wait out the stage's configured delay, if it has one. A call meets each delay once."""
        if seconds := self._delays_s.pop(stage, 0):
            await asyncio.sleep(seconds)
            self.lap(stage)

    def server_timing(self, failure: ApiError | None) -> str:
        metrics = [f"{stage};dur={seconds * 1000:.3f}" for stage, seconds in self.seconds.items()]
        return ", ".join([*metrics, f"error;desc={failure.stage or 'gateway'}"] if failure else metrics)


class Call:
    """One request, from the first stage to the last."""

    account: Account  # set once the key is accepted
    model = ""  # the served version, set by the balancer
    window: int | None = None  # that model's
    failure: ApiError | None = None
    prompt_usage: "Usage"  # as far as it is known at the first token; only for a job with `usage_first`
    usage: "Usage"  # this and the charge are set when the meter stops
    charge: Charge | None = None

    def __init__(self, route: str, delays_s: dict[str, float], batch_id: str | None = None) -> None:
        self.clock = Clock(delays_s)
        self.token = os.urandom(16).hex()
        self.id = f"req_{self.token}"
        self.created = int(time.time())
        self.route, self.batch_id = route, batch_id
        self.headers = {"x-request-id": self.id, "Server": "inferproof"}
        self.speaks_anthropic = route.startswith("/v1/messages")

    def error_body(self, error: ApiError) -> Json:
        return error.anthropic_body(self.id) if self.speaks_anthropic else error.body()


@dataclass(slots=True)
class Conversation:
    messages: list[Json]
    tools: list[Json] | None = None
    picture_sizes: dict[str, tuple[int, int]] = field(default_factory=dict)  # by URL

    def attachments(self) -> list[Json]:
        """The content parts that are not text."""
        contents = (message["content"] for message in self.messages if isinstance(message["content"], list))
        return [part for content in contents for part in content if part["type"] not in ("text", "refusal")]

    def picture_urls(self) -> list[str]:
        return [part["image_url"]["url"] for part in self.attachments() if part["type"] == "image_url"]


Prompt = Conversation | str | list[int]


@dataclass(slots=True)
class Job:
    """A request for text, whichever route it came by."""

    model: str
    prompts: list[Prompt]
    prompt_param: str  # the request field that errors about the prompt point to
    options: Json  # passed to the engine as they are
    cap: int | None
    cap_must_fit: bool = False  # else a cap beyond the window is lowered
    n: int = 1
    stops: tuple[str, ...] = ()
    stream: bool = False
    echo: bool = False
    truncate: bool = False
    continues: bool = False  # the reply carries on from the last message, which is the assistant's
    names_stop: bool = False  # the reply says which stop sequence ended it
    usage_first: bool = False  # a stream opens with the prompt's usage


@dataclass(slots=True)
class Delta:
    """A piece of one choice. The last piece carries `finish`."""

    index: int
    text: str = ""
    finish: str | None = None
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[Json] | None = None
    logprobs: list[Json] | None = None
    stop: str | None = None  # the stop sequence that ended the choice

    @property
    def is_plain_text(self) -> bool:
        return bool(self.text) and not (
            self.finish or self.reasoning or self.refusal or self.tool_calls or self.logprobs
        )

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.reasoning or self.refusal or self.tool_calls or self.logprobs)


@dataclass(slots=True)
class Usage:
    prompt: int = 0
    completion: int = 0
    cached: int = 0
    reasoning: int = 0

    @property
    def total(self) -> int:
        return self.prompt + self.completion


@dataclass(slots=True)
class Answer:
    """One whole choice, put together from its deltas."""

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    logprobs: list[Json] | None = None
    finish: str | None = None
    stop: str | None = None

    def as_delta(self) -> Delta:
        calls = [call | {"index": index} for index, call in enumerate(self.tool_calls)]
        return Delta(0, self.text, self.finish, self.reasoning, self.refusal, calls, self.logprobs, self.stop)

    def add(self, delta: Delta) -> None:
        self.text += delta.text
        self.reasoning += delta.reasoning
        self.refusal += delta.refusal
        self.finish, self.stop = delta.finish, delta.stop
        if delta.logprobs is not None:
            self.logprobs = self.logprobs or []
            self.logprobs += delta.logprobs
        for fragment in delta.tool_calls or ():
            if "id" in fragment:
                self.tool_calls.append({"id": fragment["id"], "type": "function", "function": {**fragment["function"]}})
            else:
                self.tool_calls[fragment["index"]]["function"]["arguments"] += fragment["function"]["arguments"]
