"""A request on its way to the endpoint, as one hook sees it."""

import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import orjson
from multidict import CIMultiDict

from inferproof_planted.bodies import objects_in
from inferproof_planted.events import Json
from inferproof_planted.facts import Facts
from inferproof_planted.reply import Reply
from inferproof_planted.routes import MESSAGES, is_under


@dataclass
class Call:
    method: str
    route: str  # the path below the base URL, such as "chat/completions"; any other path keeps its leading slash
    query: str
    headers: CIMultiDict[str] = field(repr=False)
    body: Json  # empty unless the client sent a JSON object
    raw: bytes  # what the client sent, which is passed on as long as `body` is unchanged
    facts: Facts
    onward: Callable[["Call"], Awaitable[Reply]]
    state: dict[Any, Any] = field(default_factory=dict)  # this hook's own, for as long as the proxy runs
    notes: dict[Any, Any] = field(default_factory=dict)  # this hook's own, for this call

    async def forward(self, **changes: Any) -> Reply:
        """Send the call on, as often as needed, with these fields changed for this once; None removes a field."""
        body = orjson.loads(orjson.dumps(self.body | changes))
        for name in changes:
            if body[name] is None:
                del body[name]
        return await self.onward(dataclasses.replace(self, headers=self.headers.copy(), body=body))

    @property
    def streamed(self) -> bool:
        return self.body.get("stream") is True

    @property
    def cap(self) -> int | None:
        """The limit on output tokens, however it is spelt."""
        caps = (self.body.get(name) for name in ("max_completion_tokens", "max_tokens", "max_output_tokens"))
        return next((cap for cap in caps if type(cap) is int), None)

    @property
    def messages(self) -> list[Json]:
        return objects_in(self.body, "messages")

    @property
    def stops(self) -> list[str]:
        stop = self.body.get("stop_sequences" if self.route == MESSAGES else "stop")
        return [entry for entry in (stop if isinstance(stop, list) else [stop]) if isinstance(entry, str) and entry]

    @property
    def key(self) -> str:
        if is_under(self.route, MESSAGES) and "x-api-key" in self.headers:
            return self.headers["x-api-key"]
        return self.headers.get("authorization", "").partition(" ")[2].strip()

    @property
    def limited(self) -> bool:
        """Whether the call carries the key that has the rate limit."""
        return self.key == self.facts.limited_key

    def use_main_key(self) -> None:
        """Go on under the profile's main key, and so past the limits of the low-quota one."""
        self.headers.popall("x-api-key", None)
        self.headers["authorization"] = f"Bearer {self.facts.api_key}"
