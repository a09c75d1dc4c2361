"""What a route is: one way to spell a Prompt and its Reply."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from inferproof.api.prompt import Feature, Json, Prompt
from inferproof.api.reply import Reader


def _error_then_done(error: Json) -> bytes:
    return b"data: %s\n\ndata: [DONE]\n\n" % json.dumps({"error": error}).encode()


def named_event(body: Json) -> bytes:
    return f"event: {body['type']}\ndata: {json.dumps(body)}\n\n".encode()


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    name: str
    path: str  # below the base URL
    features: frozenset[Feature]
    encode: Callable[[Prompt], Json]  # the body, apart from its model, its cap and `extra`
    decode: Callable[[Json], Prompt]  # the reverse, for any body at all: what it cannot read is left out
    read: Reader
    cap_fields: tuple[str, ...]  # the names that a server may know the cap by, the commonest first
    least_cap: int = 1  # that the specification allows
    always_streams_usage: bool = False
    recursive_schemas: bool = True  # its specification allows them for output
    count_fields: tuple[str, ...] = ("prompt_tokens", "completion_tokens", "total_tokens")  # a total is optional
    finish_field: str = "finish_reason"
    finish_words: Mapping[str, str] = field(default_factory=dict)  # its own for chat's, where they differ
    stop_field: str = "stop"
    takes_blank_stops: bool = True  # those that are only white space
    headers: tuple[tuple[str, str], ...] = ()
    key_header: str | None = None  # where this API takes the key, besides the profile's header
    sdk: str = "openai"  # the official client's package
    fail_stream: Callable[[Json], bytes] = _error_then_done  # the events that end a stream with this error
    input_field: str = "messages"  # where the prompt stands
    ranges: tuple[tuple[str, float, float], ...] = (("temperature", 0, 2), ("top_p", 0, 1))  # as documented
    request_id_header: str = "x-request-id"
    error_codes: bool = True  # False: an error has a type and a message alone
    unknown_model_status: int = 404
    overflow_words: str = ""  # by which clients know an overflow, where there is no code

    def expresses(self, prompt: Prompt) -> bool:
        return prompt.features <= self.features

    def finish(self, reason: str | None) -> str:
        """A Choice's finish as this route spells it, for a finding."""
        return f"{self.finish_field} {json.dumps(self.finish_words.get(reason or '', reason))}"

    def __repr__(self) -> str:
        return self.name
