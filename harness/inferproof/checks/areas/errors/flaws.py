"""Ways in which a request can be invalid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from inferproof.api.exchange import CAP_FIELDS, CHAT, COMPLETIONS, Request
from inferproof.rules.errors.requests import malformed, out_of_range
from inferproof.rules.rule import AnyRule


@dataclass(frozen=True)
class Flaw:
    description: str
    spoil: Callable[[Request], Request]
    rule: AnyRule | None = malformed  # None: a server may put up with it, but must not fall over
    routes: tuple[str, ...] = (CHAT, COMPLETIONS)

    def __repr__(self) -> str:
        return self.description


def _body(description: str, rewrite: Callable[[bytes], bytes], rule: AnyRule | None = malformed) -> Flaw:
    return Flaw(description, lambda request: replace(request, body=rewrite(request.body)), rule)


def _fields(rule: AnyRule | None, routes: tuple[str, ...] = (CHAT, COMPLETIONS), **fields: Any) -> Flaw:
    description = ", ".join(f"{name} = {value!r}" for name, value in fields.items())
    return Flaw(description, lambda request: request.with_fields(**fields), rule, routes)


def _chat(rule: AnyRule | None, **fields: Any) -> Flaw:
    return _fields(rule, (CHAT,), **fields)


def _cap(value: Any, rule: AnyRule | None) -> Flaw:
    """Streamed and left early, since a server that accepts it may generate without end."""

    def spoil(request: Request) -> Request:
        name = next(name for name in CAP_FIELDS if name in request.json)
        return replace(request.with_fields(**{name: value}, stream=True), leave_after_events=4)

    return Flaw(f"a cap of {value!r}", spoil, rule)


def _schema(schema: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}


def _tools(parameters: Any) -> list[dict[str, Any]]:
    return [{"type": "function", "function": {"name": "look_up", "parameters": parameters}}]


_NO_SUCH_TYPE = {"type": "object", "properties": {"a": {"type": "no-such-type"}}, "required": ["a"]}
_NO_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
_NO_SUCH_TOKEN = 99_999_999

BROKEN_JSON = _body("JSON that is cut short", lambda body: body[:-2])

# Tried on every route and in both modes.
COMMON_FLAWS = (_fields(malformed, temperature="warm"), _fields(out_of_range, temperature=-1))

OTHER_FLAWS = (
    _body("an empty body", lambda _: b""),
    _body("a list as the body", lambda body: b"[" + body + b"]"),
    _body("bytes that are not UTF-8", lambda body: body.replace(b"yes", b"y\xff\xfe"), None),
    _body("half a surrogate pair", lambda body: body.replace(b"yes", rb"y\ud83d"), None),
    Flaw("no messages", lambda request: request.without("messages"), routes=(CHAT,)),
    Flaw("no model", lambda request: request.without("model"), None),
    _chat(malformed, messages=[]),
    _chat(malformed, messages="Hello"),
    _chat(malformed, messages=["Hello"]),
    _chat(malformed, messages=[{"content": "Hello"}]),
    _chat(malformed, messages=[{"role": "user", "content": 5}]),
    _chat(None, messages=[{"role": "user"}]),
    _chat(None, messages=[{"role": "nobody", "content": "Hello"}]),
    _chat(None, messages=[{"role": "user", "content": [{"type": "text"}]}]),
    _fields(malformed, (COMPLETIONS,), prompt={"text": "Hello"}),
    _chat(None, messages=[{"role": "user", "content": None}]),
    _chat(None, messages=[{"role": "user", "content": []}]),
    _chat(None, messages=[{"role": "user", "content": [{"type": "no-such-part"}]}]),
    _chat(None, messages=[{"role": "user", "content": [_NO_IMAGE]}]),
    _fields(None, (COMPLETIONS,), prompt=[]),
    _fields(None, (COMPLETIONS,), prompt=""),
    _fields(malformed, stream="sometimes"),
    _fields(malformed, stop={"at": 5}),
    _fields(None, stop=["", None]),
    _fields(malformed, n="two"),
    _cap("many", malformed),
    _cap(-5, None),
    _cap(0, None),
    _fields(out_of_range, temperature=2.5),
    _fields(out_of_range, top_p=1.5),
    _fields(out_of_range, presence_penalty=2.5),
    _fields(out_of_range, frequency_penalty=-2.5),
    _fields(out_of_range, n=0),
    _chat(out_of_range, logprobs=True, top_logprobs=21),
    _chat(None, top_logprobs=2),
    _chat(None, reasoning_effort="no-such-effort"),
    _fields(None, logit_bias={"word": 5}),
    _chat(None, response_format={"type": "no-such-format"}),
    _chat(None, response_format=_schema(_NO_SUCH_TYPE)),
    _chat(None, tools=_tools(_NO_SUCH_TYPE), tool_choice="required"),
    _chat(None, tools=[{"type": "function"}]),
)

# Too dear, too rare or too risky for every run.
THOROUGH_FLAWS = (
    _fields(None, (COMPLETIONS,), prompt=[_NO_SUCH_TOKEN]),
    _fields(None, logit_bias={str(_NO_SUCH_TOKEN): 5}),
    _fields(out_of_range, n=129),
    _fields(out_of_range, logit_bias={"100": 101}),
    _fields(out_of_range, top_p=-0.5),
    _fields(None, model=["a"]),
    _body("null as the body", lambda _: b"null"),
    _fields(out_of_range, presence_penalty=-2.5),
    _fields(out_of_range, frequency_penalty=2.5),
    _chat(out_of_range, logprobs=True, top_logprobs=-1),
    _body("text after the JSON", lambda body: body + b" and more", None),
    _body("NaN as a number", lambda body: body[:-1] + b',"temperature":NaN}', None),
    _fields(None, seed=2**70),
    _fields(None, stream_options="usage"),
    _chat(None, response_format=_schema("object")),
    _chat(None, tools=_tools({"type": "object"}), tool_choice={"type": "function", "function": {"name": "other"}}),
    _chat(None, messages=[{"role": "tool", "content": "5"}]),
)

_NUMBERS = ("temperature", "top_p", "n", "seed", "presence_penalty", "frequency_penalty")
_NOT_NUMBERS = st.sampled_from(["high", [1], {"value": 1}, [], {}, ""])
WRONG_TYPES = st.builds(
    lambda name, value: _fields(malformed if value else None, **{name: value}), st.sampled_from(_NUMBERS), _NOT_NUMBERS
)
