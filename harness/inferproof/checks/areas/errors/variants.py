"""Legal ways of writing a request, in bundles whose members go together in one call."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Request
from inferproof.api.prompt import Feature, Turn, assistant, system, turn, user
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from inferproof.checks.areas.errors.flaws import ALL, Routes, having
from inferproof.rules.errors.requests import legal_values, spelling
from inferproof.rules.rule import AnyRule
from inferproof.rules.scope import WITH_CHOICES

Edit = Callable[[Request], Request]
_OPENAI = (*WITH_CHOICES, RESPONSES)


def _as_it_is(request: Request) -> Request:
    return request


@dataclass(frozen=True)
class Variant:
    description: str
    apply: Edit
    plain: Edit = _as_it_is  # if this is refused too, the endpoint lacks the feature as a whole
    rule: AnyRule = spelling
    routes: Routes = ALL
    optional: bool = False  # a refusal that calls it unsupported is a clear one
    refusable_on: Routes = ()  # whose own maker refuses it

    def __repr__(self) -> str:
        return self.description


def _setting(**fields: Any) -> Edit:
    return lambda request: request.with_fields(**fields)


def _asking(**options: Any) -> Edit:
    return lambda request: request.changed(**options)


def _value(name: str, value: Any, usual: Any, rule: AnyRule = spelling, routes: Routes = WITH_CHOICES) -> Variant:
    apply, plain = _setting(**{name: value}), _setting(**{name: usual})
    return Variant(f"`{name}: {json.dumps(value)}`", apply, plain, rule, routes)


def _idle(routes: Routes = (CHAT,), **fields: Any) -> list[Variant]:
    """Fields that ask for nothing, and that client libraries send unbidden."""
    return [
        Variant(f"`{name}: {json.dumps(value)}`", _setting(**{name: value}), _as_it_is, legal_values, routes, True)
        for name, value in fields.items()
    ]


def _refusable(routes: Routes = (CHAT,), **fields: Any) -> Variant:
    """An endpoint may refuse these, but must not fall over, and what it answers is judged."""
    return Variant(f"`{json.dumps(fields)}`", _setting(**fields), _setting(**fields), legal_values, routes)


def _stream_options(**options: Any) -> Variant:
    def apply(request: Request) -> Request:
        return request.with_fields(stream_options=options) if request.streams else request

    plain = _setting(stream=True, stream_options={"include_usage": True})
    return Variant(f"`stream_options: {json.dumps(options)}`", apply, plain, legal_values, WITH_CHOICES, optional=True)


def _unless_streamed(name: str, value: Any, routes: Routes = WITH_CHOICES) -> Variant:
    def apply(request: Request) -> Request:
        return request if request.streams else request.with_fields(**{name: value})

    plain = _setting(stream=True, **({} if name == "stream" else {name: {"include_usage": True}}))
    return Variant(f"`{name}: {json.dumps(value)}`", apply, plain, routes=routes)


def _turns(description: str, *turns: Turn, plain: list[Turn] | None = None, refusable_on: Routes = ()) -> Variant:
    """With a plain form it is a spelling of that; without one it is a conversation of its own."""
    variant = Variant(description, _asking(turns=turns), rule=legal_values, routes=having(Feature.ROLES))
    if plain:
        variant = replace(variant, plain=_asking(turns=plain), rule=spelling)
    return replace(variant, refusable_on=refusable_on)


def _ends(name: str, *, upper: bool) -> list[Variant]:
    """One end of a documented range, for each route."""
    ends = {route: most if upper else least for route in ALL for one, least, most in route.ranges if one == name}
    return [_value(name, end, 0.5, legal_values, (route,)) for route, end in ends.items()]


def _messages(description: str, messages: list[dict[str, Any]], plain: list[dict[str, Any]] | None = None) -> Variant:
    """The same as `_turns`, in forms that only chat has."""
    if plain is None:
        return Variant(description, _setting(messages=messages), rule=legal_values, routes=(CHAT,))
    return Variant(description, _setting(messages=messages), _setting(messages=plain), routes=(CHAT,))


def _header(name: str, value: str, rule: AnyRule = spelling) -> Variant:
    def apply(request: Request) -> Request:
        return replace(request, headers=(*request.headers, (name, value)))

    return Variant(f"`{name}: {value}`", apply, rule=rule)


def _written(description: str, write: Callable[[dict[str, Any]], str]) -> Variant:
    return Variant(description, lambda request: replace(request, body=write(request.json).encode()))


def _prompt(description: str, text: str) -> Variant:
    return Variant(description, _asking(turns=[user(text)]), rule=legal_values)


def _newer_cap(request: Request) -> Request:
    return request.without(*CHAT.cap_fields).with_fields(max_completion_tokens=request.cap)


def _other_cap_null(request: Request) -> Request:
    return request.with_fields(**{name: None for name in CHAT.cap_fields if name not in request.json})


def _no_cap(request: Request) -> Request:
    return replace(request.changed(cap=None, stream=True), leave_after_events=3)


def _null_cap(request: Request) -> Request:
    return _no_cap(request).with_fields(**{str(request.cap_field): None})


def _user(content: Any = SHORT_ANSWER, **fields: Any) -> dict[str, Any]:
    return {"role": "user", "content": content, **fields}


def _parts(*texts: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text} for text in texts]


_RULES, _HI, _HELLO, _ASK = system("Be brief."), user("Hi"), assistant("Hello."), user(SHORT_ANSWER)
_SYSTEM, _ASSISTANT = {"role": "system", "content": "Be brief."}, {"role": "assistant", "content": "Hello."}
_HISTORY = [_user("Hi"), _ASSISTANT, _user()]
# As the official client's model_dump() writes a reply, which applications then send back.
_DUMPED: dict[str, Any] = dict.fromkeys(("refusal", "audio", "function_call", "tool_calls"))
_DUMPED |= {**_ASSISTANT, "annotations": []}
_CACHED_PART = {"type": "text", "text": SHORT_ANSWER, "cache_control": {"type": "ephemeral"}}
_REFUSAL = {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
_NULLS = (
    *("tools", "response_format"),  # not nullable in the specification, but OpenAI serves them
    *("top_logprobs", "reasoning_effort", "metadata", "store", "service_tier", "modalities"),
)
_USUAL = {"n": 1, "stop": ["@@"], "seed": 7, "logit_bias": {"100": 1}}
_USUAL |= {"presence_penalty": 0.5, "frequency_penalty": 0.5}
_ESCAPED = _written("escaped characters", lambda body: json.dumps(body).replace("/", "\\/").replace("yes", "\\u0079es"))
_INDENTED = _written("indented JSON, sorted", lambda body: f"\n{json.dumps(body, indent=2, sort_keys=True)}\r\n")

# Those that rewrite the body's bytes stand last in their bundle.
SPELLINGS = (
    (
        *(_value(name, None, 0.5, routes=_OPENAI) for name in ("temperature", "top_p")),
        *(_value(name, None, usual) for name, usual in _USUAL.items()),
        _value("logprobs", None, True, routes=(CHAT,)),
        _value("logprobs", None, 1, routes=(COMPLETIONS,)),
        _value("echo", None, True, routes=(COMPLETIONS,)),
        *_idle((CHAT,), **dict.fromkeys(_NULLS)),
        *_idle((COMPLETIONS,), suffix=None, best_of=None),
        Variant("a null cap beside the other", _other_cap_null, rule=legal_values, routes=(CHAT,), optional=True),
        _unless_streamed("stream", None, _OPENAI),
        _unless_streamed("stream_options", None),
        _messages("null fields in an earlier answer", [_user("Hi"), _ASSISTANT | {"refusal": None}, _user()], _HISTORY),
        _header("content-type", "application/json; charset=utf-8"),
        _INDENTED,
    ),
    (
        _value("temperature", 1, 0.5, routes=ALL),
        _value("n", 1, 2),
        _value("presence_penalty", 0, 0.5),
        _value("frequency_penalty", 0, 0.5),
        _value("logit_bias", {}, _USUAL["logit_bias"]),
        _value("logprobs", False, True, routes=(CHAT,)),
        _value("echo", False, True, routes=(COMPLETIONS,)),
        _value("prompt", [SHORT_ANSWER], SHORT_ANSWER, routes=(COMPLETIONS,)),
        *_idle(store=False, service_tier="auto", modalities=["text"], response_format={"type": "text"}),
        *_idle((COMPLETIONS,), best_of=1),
        Variant("the id of an end user", _asking(user="user-1"), rule=legal_values, optional=True),
        _stream_options(),
        _unless_streamed("stream", False, ALL),
        _turns("content as a list of parts", _ASK.in_parts(), plain=[_ASK]),
        _header("accept", "*/*"),
        _header("accept-encoding", "identity"),
        _ESCAPED,
    ),
)
LONE_SPELLINGS = (
    Variant("`max_completion_tokens`", _newer_cap, routes=(CHAT,)),
    Variant("`logprobs` alone", _asking(logprobs=0), _asking(logprobs=1), legal_values, having(Feature.LOGPROBS)),
    Variant("`top_logprobs: 0`", _setting(logprobs=True, top_logprobs=0), _asking(logprobs=1), legal_values, (CHAT,)),
    Variant("a null token limit", _null_cap, _no_cap, routes=having(Feature.NO_CAP)),
    Variant(
        "`include_usage: false` and `Accept: text/event-stream`",
        lambda request: replace(
            request.with_fields(stream=True, stream_options={"include_usage": False}),
            headers=(("accept", "text/event-stream"),),
        ),
        _setting(stream=True, stream_options={"include_usage": True}),
        routes=WITH_CHOICES,
    ),
    _turns(
        "parts in system and assistant messages",
        *(turn(one.role, one.text, " Yes.") for one in (_RULES, _HI, _HELLO, _ASK)),
        plain=[_RULES, user("Hi", " Yes."), _HELLO, _ASK],
    ),
)

VALUES = (
    (
        *_ends("temperature", upper=True),
        *_ends("top_p", upper=True),
        _value("presence_penalty", -2, 0.5, legal_values),
        _value("frequency_penalty", 2, 0.5, legal_values),
        _value("seed", 2**63 - 1, 7, legal_values),
        _value("logit_bias", {"100": -100, "101": 1}, _USUAL["logit_bias"], legal_values),
        _stream_options(include_usage=True, include_obfuscation=False),
        _messages(
            "messages with names",
            [_SYSTEM | {"name": "rules"}, _user("Hi"), _ASSISTANT | {"name": "bo"}, _user(name="ada")],
        ),
    ),
    (
        _value("temperature", 1e-6, 0.5, legal_values, ALL),
        *_ends("top_p", upper=False),
        _value("presence_penalty", 2, 0.5, legal_values),
        _value("frequency_penalty", -2, 0.5, legal_values),
        _value("seed", -(2**53), 7, legal_values),
        *_idle((CHAT, RESPONSES), prompt_cache_key="key-1", safety_identifier="user-1"),
        _messages("an earlier answer as the official client writes it", [_user("Hi"), _DUMPED, _user()]),
    ),
    (
        _refusable(reasoning_effort="low"),
        _refusable(stop=[], tools=[]),
        _turns("a developer message", turn("developer", _RULES.text), _ASK),
    ),
    (
        _refusable(max_tokens=2, max_completion_tokens=2),
        _refusable(stream=False, stream_options={"include_usage": True}),
        _turns("empty system and assistant messages", system(""), _HI, assistant(""), _ASK, refusable_on=(MESSAGES,)),
    ),
    (_refusable(tool_choice=None, functions=None, function_call=None, user=None),),
    (_refusable(n=2, temperature=0), _turns("two user messages in a row", _HI, _ASK)),
    (
        _turns(
            "a late system message, and an answer to continue",
            *(_HI, _HELLO, _RULES, _ASK, _HELLO),
            refusable_on=(MESSAGES,),
        ),
    ),
    (
        _turns(
            "two system messages, and two answers first", _RULES, _RULES, _HELLO, _HELLO, _ASK, refusable_on=(MESSAGES,)
        ),
    ),
    (
        _refusable(top_k=-1, min_p=0, repetition_penalty=1),
        replace(_turns("a system message alone", _RULES), routes=(CHAT, RESPONSES)),
    ),
    (_messages("a refusal among the earlier answers", [_user("Hi"), _REFUSAL, _user(_parts("", SHORT_ANSWER))]),),
    (
        _refusable(
            messages=[_user("Hi"), _ASSISTANT | {"reasoning_content": "Hm.", "tool_calls": []}, _user([_CACHED_PART])]
        ),
    ),
    (Variant("a prompt of token ids", _setting(prompt=[100, 101, 102]), rule=legal_values, routes=(COMPLETIONS,)),),
    (
        _refusable((COMPLETIONS,), echo=True),
        _value("prompt", [[100, 101, 102], [103]], [100, 101, 102], legal_values, (COMPLETIONS,)),
    ),
    # Tokens that sampling rules out have a log probability of minus infinity, which JSON cannot hold.
    (_refusable(logprobs=True, top_logprobs=5, temperature=1, top_p=0.001),),
    (_refusable((COMPLETIONS,), echo=True, logprobs=5, temperature=1, top_k=1),),
    (_refusable((COMPLETIONS,), best_of=2, stream=False),),
    (_turns("an empty user message", user(""), refusable_on=(RESPONSES, MESSAGES)),),
    (_prompt("control characters and template syntax", 'Is {{ a }} {% b %} {0} %s \\ \x00 \x1b \u2028 🙂 "text"?'),),
    (_prompt("the name of a special token", "What does <|endoftext|> mean?"),),
    # Last, since a server that waits for a Content-Length hangs, and that ends the check.
    (_header("transfer-encoding", "chunked", legal_values),),
)
