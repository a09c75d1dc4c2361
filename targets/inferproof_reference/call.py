"""What travels through the stages: the call, the work it asks for, and what comes back."""

import asyncio
import os
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from inferproof_reference.config import Key
from inferproof_reference.refusals import ApiError

if TYPE_CHECKING:
    from inferproof_reference.billing.charges import Charge

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Account:
    """The owner of a key."""

    name: str
    limits: Key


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
    failure: ApiError | None = None
    usage: "Usage"  # this and the charge are set when the meter stops
    charge: "Charge | None" = None

    def __init__(self, route: str, delays_s: dict[str, float], batch_id: str | None = None) -> None:
        self.clock = Clock(delays_s)
        self.token = os.urandom(16).hex()
        self.id = f"req_{self.token}"
        self.created = int(time.time())
        self.route, self.batch_id = route, batch_id
        self.headers = {"x-request-id": self.id, "Server": "inferproof"}


@dataclass(slots=True)
class Conversation:
    messages: list[Json]
    tools: list[Json] | None = None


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

    def add(self, delta: Delta) -> None:
        self.text += delta.text
        self.reasoning += delta.reasoning
        self.refusal += delta.refusal
        self.finish = delta.finish
        if delta.logprobs is not None:
            self.logprobs = self.logprobs or []
            self.logprobs += delta.logprobs
        for fragment in delta.tool_calls or ():
            if "id" in fragment:
                self.tool_calls.append({"id": fragment["id"], "type": "function", "function": {**fragment["function"]}})
            else:
                self.tool_calls[fragment["index"]]["function"]["arguments"] += fragment["function"]["arguments"]
