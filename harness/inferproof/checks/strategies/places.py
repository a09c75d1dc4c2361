"""The places in a Prompt that hold text, so that a check can add words to them and watch the token count."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import StrEnum
from itertools import count

from inferproof.api.prompt import Part, Prompt, Reasoning, Text, ToolCall, ToolResult, Turn
from inferproof.api.values import as_dict, parse_json


class Place(StrEnum):
    SYSTEM = "a system message"
    USER = "a user's message"
    ANSWER = "an earlier answer"
    DESCRIPTION = "a tool's description"
    ARGUMENTS = "an earlier call's arguments"
    BESIDE_CALL = "the text beside a call"
    RESULT = "a tool's result"
    REASONING = "the reasoning before a call"


def places(prompt: Prompt) -> list[Place]:
    found: list[Place] = []
    _rewritten(prompt, lambda place, text: found.append(place) or text)  # type: ignore[func-returns-value]
    return found


def lengthened(prompt: Prompt, positions: Collection[int], added: str) -> Prompt:
    """`positions` count in the list that `places` gives."""
    at = count()
    return _rewritten(prompt, lambda _, text: f"{text} {added}" if next(at) in positions else text)


def _rewritten(prompt: Prompt, change: Callable[[Place, str], str]) -> Prompt:
    last_question = max(at for at, turn in enumerate(prompt.turns) if turn.role == "user")

    def content(given: str | tuple[Part, ...], place: Place, at: int) -> str | tuple[Part, ...]:
        return change(place, given) if isinstance(given, str) else tuple(part(one, place, at) for one in given)

    def part(given: Part, place: Place, at: int) -> Part:
        match given:
            case Text():
                return Text(change(place, given.text))
            case Reasoning() if at > last_question:  # templates rightly drop that of earlier turns
                return Reasoning(change(Place.REASONING, given.text))
            case ToolCall():
                values = as_dict(parse_json(given.arguments))
                return replace(given, arguments=json.dumps(values | {"note": change(Place.ARGUMENTS, values["note"])}))
            case ToolResult():
                return replace(given, content=content(given.content, Place.RESULT, at))  # type: ignore[arg-type]
        return given

    def place_of(turn: Turn) -> Place:
        if turn.role == "assistant":
            return Place.BESIDE_CALL if turn.all(ToolCall) else Place.ANSWER
        return Place.USER if turn.role == "user" else Place.SYSTEM

    # Beside tool_choice: none, a server may leave the definitions out.
    described = [tool for tool in prompt.tools if tool.description and prompt.tool_choice != "none"]
    return replace(
        prompt,
        turns=[Turn(turn.role, content(turn.content, place_of(turn), at)) for at, turn in enumerate(prompt.turns)],
        tools=[
            replace(tool, description=change(Place.DESCRIPTION, tool.description or "")) if tool in described else tool
            for tool in prompt.tools
        ],
    )
