"""Ways in which a request can be invalid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from inferproof.api.exchange import Request
from inferproof.api.prompt import Feature, Forced, Format, Image, Prompt, Tool, tool_result, user
from inferproof.api.route import Route
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES, ROUTES
from inferproof.rules.errors.requests import malformed, out_of_range
from inferproof.rules.rule import AnyRule
from inferproof.rules.scope import WITH_CHOICES

Routes = tuple[Route, ...]
ALL = tuple(ROUTES.values())


def having(*features: Feature) -> Routes:
    return tuple(route for route in ALL if route.features.issuperset(features))


@dataclass(frozen=True)
class Flaw:
    description: str
    spoil: Callable[[Request], Request]
    rule: AnyRule | None = malformed  # None: a server may put up with it, but must not fall over
    routes: Routes = ALL
    in_bytes: bool = False

    @property
    def name(self) -> str:
        """By which a 5xx on one route is remembered on the next. Unreadable bodies all count as one flaw."""
        return "an unreadable body" if self.in_bytes else self.description

    def __repr__(self) -> str:
        return self.description


def _body(description: str, rewrite: Callable[[bytes], bytes], rule: AnyRule | None = malformed) -> Flaw:
    return Flaw(description, lambda request: replace(request, body=rewrite(request.body)), rule, in_bytes=True)


def _fields(rule: AnyRule | None, routes: Routes = ALL, description: str = "", **fields: Any) -> Flaw:
    description = description or ", ".join(f"{name} = {value!r}" for name, value in fields.items())
    return Flaw(description, lambda request: request.with_fields(**fields), rule, routes)


def _asking(description: str, rule: AnyRule | None = None, **options: Any) -> Flaw:
    """Fields of a Prompt, on each route that can express them."""
    routes = having(*Prompt(cap=1, **options).features)
    return Flaw(description, lambda request: request.changed(**options), rule, routes)


def _input(rule: AnyRule | None, value: Any, routes: Routes = having(Feature.ROLES)) -> Flaw:  # noqa: B008
    return Flaw(f"{value!r} as the prompt", lambda one: one.with_fields(**{_input_field(one): value}), rule, routes)


def _input_field(request: Request) -> str:
    assert request.route is not None
    return request.route.input_field


def _stops(rule: AnyRule | None, value: bytes) -> Flaw:
    def spoil(request: Request) -> Request:
        return request.changed(stops=["@@"]).respelt(b'["@@"]', value)

    return Flaw(f"{value.decode()} as the stop sequences", spoil, rule, having(Feature.STOPS))


def _cap(value: Any, rule: AnyRule | None) -> Flaw:
    """Streamed and left early, since a server that accepts it may generate without end."""

    def spoil(request: Request) -> Request:
        return replace(request.with_fields(**{str(request.cap_field): value}, stream=True), leave_after_events=4)

    return Flaw(f"a token limit of {value!r}", spoil, rule)


def _not_a_number(name: str, value: Any, routes: Routes = ALL) -> Flaw:
    description = f"a {name} that is {'not a number' if value else 'empty'}"
    return _fields(malformed if value else None, routes, description, **{name: value})


_NO_SUCH_TYPE = {"type": "object", "properties": {"a": {"type": "no-such-type"}}, "required": ["a"]}
_NO_SUCH_TOKEN = 99_999_999
_EFFORT = "an unknown reasoning effort"

BROKEN_JSON = _body("JSON that is cut short", lambda body: body[:-2])

# Tried on every route in both modes.
COMMON_FLAWS = (_not_a_number("temperature", "warm"), _fields(out_of_range, temperature=-1))

OTHER_FLAWS = (
    _body("an empty body", lambda _: b""),
    _body("a list as the body", lambda body: b"[" + body + b"]"),
    _body("bytes that are not UTF-8", lambda body: body.replace(b"yes", b"y\xff\xfe"), None),
    _body("half a surrogate pair", lambda body: body.replace(b"yes", rb"y\ud83d"), None),
    Flaw("no prompt", lambda request: request.without(_input_field(request)), routes=having(Feature.ROLES)),
    Flaw("no model", lambda request: request.without("model"), None),
    _input(malformed, []),
    _input(malformed, "Hello", (CHAT, MESSAGES)),
    _input(malformed, {"text": "Hello"}, (COMPLETIONS, RESPONSES)),
    _input(malformed, ["Hello"]),
    _input(malformed, [{"content": "Hello"}]),
    _input(malformed, [{"role": "user", "content": 5}]),
    _input(None, [{"role": "user"}]),
    _input(None, [{"role": "nobody", "content": "Hello"}]),
    *(
        _input(None, [{"role": "user", "content": content}])
        for content in (None, [], [{"type": "text"}], [{"type": "no-such-part"}])
    ),
    _asking("an image that is none", turns=[user(Image("AAAA"))]),
    _input(None, [], (COMPLETIONS,)),
    _input(None, "", (COMPLETIONS,)),
    _fields(malformed, stream="sometimes"),
    _stops(malformed, b'{"at":5}'),
    _stops(None, b'["",null]'),
    _not_a_number("n", "two", having(Feature.CHOICES)),
    _cap("many", malformed),
    _cap(-5, None),
    _cap(0, None),
    *(
        _fields(out_of_range, (route,), f"a {name} above its range", **{name: most + 0.5})
        for route in ALL
        for name, _, most in route.ranges
    ),
    _fields(out_of_range, WITH_CHOICES, presence_penalty=2.5),
    _fields(out_of_range, WITH_CHOICES, frequency_penalty=-2.5),
    _fields(out_of_range, having(Feature.CHOICES), n=0),
    _asking("21 alternatives in logprobs", out_of_range, logprobs=21),
    _fields(None, (CHAT,), top_logprobs=2),
    _fields(None, (CHAT,), _EFFORT, reasoning_effort="no-such-effort"),
    _fields(None, (RESPONSES,), _EFFORT, reasoning={"effort": "no-such-effort"}),
    _fields(None, (MESSAGES,), _EFFORT, output_config={"effort": "no-such-effort"}),
    _fields(None, WITH_CHOICES, logit_bias={"word": 5}),
    _fields(None, (CHAT,), response_format={"type": "no-such-format"}),
    _asking("an output schema with an unknown type", format=Format(_NO_SUCH_TYPE)),
    _asking("a tool's schema with an unknown type", tools=[Tool("look_up", _NO_SUCH_TYPE)], tool_choice="required"),
    _fields(None, having(Feature.TOOLS), tools=[{"type": "function"}]),
)

# Too dear, too rare or too risky for every run.
THOROUGH_FLAWS = (
    _input(None, [_NO_SUCH_TOKEN], (COMPLETIONS,)),
    _fields(None, WITH_CHOICES, logit_bias={str(_NO_SUCH_TOKEN): 5}),
    _fields(out_of_range, having(Feature.CHOICES), n=129),
    _fields(out_of_range, WITH_CHOICES, logit_bias={"100": 101}),
    _fields(out_of_range, top_p=-0.5),
    _fields(None, model=["a"]),
    _body("null as the body", lambda _: b"null"),
    _fields(out_of_range, WITH_CHOICES, presence_penalty=-2.5),
    _fields(out_of_range, WITH_CHOICES, frequency_penalty=2.5),
    _asking("-1 alternatives in logprobs", out_of_range, logprobs=-1),
    _body("text after the JSON", lambda body: body + b" and more", None),
    _body("NaN as a number", lambda body: body[:-1] + b',"temperature":NaN}', None),
    _asking("a seed of 70 bits", seed=2**70),
    _fields(None, stream_options="usage"),
    _asking("a string as the output schema", format=Format("object")),  # type: ignore[arg-type]
    _asking("a forced tool that is not offered", tools=[Tool("look_up")], tool_choice=Forced("other")),
    _asking("a tool result without its call", turns=[tool_result("", "5")]),
)


def wrong_types(route: Route) -> st.SearchStrategy[Flaw]:
    numbers = [name for name, *_ in route.ranges]
    numbers += ["n", "seed", "presence_penalty", "frequency_penalty"] * (route in WITH_CHOICES)
    return st.builds(_not_a_number, st.sampled_from(numbers), st.sampled_from(["high", [1], {"value": 1}, [], {}, ""]))
