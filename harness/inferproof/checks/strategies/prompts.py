"""One strategy for whole Prompts: roles, parts, tool loops, reasoning that is sent back, wide text and options."""

import json
import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from hypothesis import strategies as st

from inferproof.api.prompt import (
    Feature,
    Forced,
    Format,
    Image,
    Part,
    Prompt,
    Reasoning,
    Role,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    Turn,
    tool_result,
)
from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.checks import pictures
from inferproof.checks.strategies.schemas import schemas

_CALL_TOKENS = 96
# What a parser, a template or an encoder may take for its own.
_AWKWARD = (
    *('"', "\\", "\\n", "\n\n", "\t", "{{ a }}", "{%", "%s", "${a}", "<b>", "&lt;", "```", "]]>", "null", "data: {}"),
    *("é", "e\u0301", "ß", "東京", "Привет", "مرحبا", "नमस्ते", "🙂", "👩\u200d🚀", "𝒜", "\u2028", "\u00a0"),
)
_LETTERS = st.text(st.characters(categories=["Ll", "Lu", "Lo", "Nd"], max_codepoint=0x9FA5), min_size=1, max_size=4)
_PIECES = st.sampled_from(["rain", "a map", "42"]) | st.sampled_from(_AWKWARD) | _LETTERS
texts = st.lists(_PIECES, max_size=3).map(lambda pieces: " ".join(["Note", *pieces]) + ".")
_VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, -7, 0.5, 2**40]) | _PIECES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "type"]), inner, max_size=2),
    max_leaves=3,
)
_NAMES = st.sampled_from(["lookup", "read_file", "mcp__db__run-query", "Bash", "type", "f2"])
_PICTURES = st.sampled_from(list(pictures.COLOURS)).map(lambda colour: pictures.picture(colour, random.Random(0)))


def _often(draw: st.DrawFn) -> bool:
    return draw(st.integers(0, 3)) > 0  # and it shrinks to False


def _maybe(draw: st.DrawFn) -> bool:
    return draw(st.booleans())


def _said(draw: st.DrawFn, role: Role, text: str) -> Turn:
    if not _maybe(draw):
        return Turn(role, text)
    shown = draw(st.lists(_PICTURES, max_size=2)) if role == "user" else []
    return Turn(role, (*map(Text, draw(st.lists(texts, max_size=1))), *shown, Text(text)))


def _tool_round(draw: st.DrawFn, tools: list[Tool], number: int) -> list[Turn]:
    calls = [
        ToolCall(f"call{number:03}{at:02}", tool.name, json.dumps({"note": draw(texts), "x": draw(_VALUES)}))
        for at, tool in enumerate(draw(st.lists(st.sampled_from(tools), min_size=1, max_size=2)))
    ]
    before: list[Part] = [kind(draw(texts)) for kind in (Reasoning, Text) if _maybe(draw)]
    results = [(Text(draw(texts)), Text(draw(texts))) if _maybe(draw) else draw(texts) for _ in calls]
    return [Turn("assistant", (*before, *calls)), *map(tool_result, [call.id for call in calls], results)]


@st.composite
def _whole_prompts(draw: st.DrawFn) -> Prompt:
    names = draw(st.lists(_NAMES, min_size=1, max_size=2, unique=True)) if _often(draw) else []
    strict = bool(names) and _maybe(draw)
    tools = [Tool(name, draw(schemas()), draw(st.none() | texts), strict) for name in names]
    turns = [_said(draw, "system", draw(texts))] if _maybe(draw) else []
    for number in range(draw(st.integers(0, 2))):
        turns.append(_said(draw, "user", draw(texts)))
        turns += _tool_round(draw, tools, number) if tools and _maybe(draw) else []
        turns.append(Turn("assistant", draw(texts)))
    asked = f"Use {draw(st.sampled_from(names))}." if names else f"Repeat exactly: {draw(texts)}"
    turns.append(_said(draw, "user", asked))
    turns += _tool_round(draw, tools, len(turns)) if tools and _maybe(draw) else []
    choices: list[ToolChoice | None] = [None, "auto", "required", *map(Forced, names), "none"]
    choice = draw(st.sampled_from(choices)) if tools else None
    wanted = Format(draw(schemas())) if choice in (None, "none") and _maybe(draw) else None
    return Prompt(
        turns,
        cap=draw(st.integers(1, 40)) if not (tools or wanted) else _CALL_TOKENS,
        tools=tools,
        tool_choice=choice,
        parallel_calls=draw(st.none() | st.booleans()) if tools else None,
        format=wanted,
        stops=["@@@"] if not _often(draw) and _maybe(draw) else [],
        seed=draw(st.none() | st.sampled_from([0, 7, 2**31 - 1])),
        logprobs=draw(st.sampled_from([None, None, None, 0, 2])),
    )


def _without_parts(*kinds: type[Part]) -> Callable[[Prompt], Prompt]:
    def kept(turn: Turn) -> Turn:
        parts = tuple(part for part in turn.parts if not isinstance(part, kinds))
        return turn if parts == turn.parts else Turn(turn.role, parts)

    return lambda prompt: replace(prompt, turns=[kept(turn) for turn in prompt.turns])


def _as_strings(prompt: Prompt) -> Prompt:
    plain = [Turn(one.role, one.text) if len(one.all(Text)) == len(one.parts) else one for one in prompt.turns]
    return replace(prompt, turns=plain)


def _without_tools(prompt: Prompt) -> Prompt:
    turns = [turn for turn in prompt.turns if turn.role != "tool" and not turn.all(ToolCall)]
    return replace(prompt, turns=turns, tools=(), tool_choice=None, parallel_calls=None)


# What an endpoint may lack, the rarest first: how to leave it out, and the feature that a route needs for it.
OPTIONAL: dict[str, tuple[Callable[[Prompt], Prompt], Feature | None]] = {
    "images": (_without_parts(Image), Feature.IMAGES),
    "reasoning": (_without_parts(Reasoning), Feature.REASONING),
    "logprobs": (lambda one: replace(one, logprobs=None), Feature.LOGPROBS),
    "seed": (lambda one: replace(one, seed=None), Feature.SEED),
    "stop": (lambda one: replace(one, stops=()), Feature.STOPS),
    "json-schema": (lambda one: replace(one, format=None), Feature.JSON_SCHEMA),
    "strict": (lambda one: replace(one, tools=[replace(tool, strict=False) for tool in one.tools]), None),
    "tool-choice": (lambda one: replace(one, tool_choice=None, parallel_calls=None), None),
    "parts": (_as_strings, Feature.ROLES),
    "tools": (_without_tools, Feature.TOOLS),
}


def leave_out(prompt: Prompt, names: Iterable[str]) -> Prompt:
    return reduce(lambda left, name: OPTIONAL[name][0](left), names, prompt)


def lacking(route: Route) -> list[str]:
    return [name for name, (_, feature) in OPTIONAL.items() if feature and feature not in route.features]


def prompts(route: str = "chat", *, without: Iterable[str] = ("images", "reasoning")) -> st.SearchStrategy[Prompt]:
    """Legal requests that the route can express. `without` names what the endpoint does not take."""
    names = [without] if isinstance(without, str) else list(without)
    if route not in ROUTES:
        raise ValueError(f"route must be one of {', '.join(ROUTES)}, not {route!r}")
    if unknown := set(names) - set(OPTIONAL):
        raise ValueError(f"without takes {', '.join(OPTIONAL)}, not {min(unknown)!r}")
    left_out = [name for name in OPTIONAL if name in names or name in lacking(ROUTES[route])]
    return _whole_prompts().map(lambda prompt: leave_out(prompt, left_out))
