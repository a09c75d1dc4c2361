"""What makes a made-up session an agent's: its tools, and the calls and results that fill its history."""

import json
import random
import string

from inferproof.api.prompt import Tool, ToolCall, Turn, assistant, tool_result
from inferproof.api.values import parse_json

_ACTIONS = ("read", "search", "edit", "list")
_THINGS = ("file", "folder", "page", "note", "table", "task", "log", "map")
_ID_CHARACTERS = 9  # Mistral's templates take no other length
TOKENS_PER_TOOL = 110  # with a template's own markup
TOKENS_PER_CALL = 40
MOST_TOOLS = 4 * len(_ACTIONS) * len(_THINGS)


def made_up_tools(count: int) -> list[Tool]:
    names = [(action, thing, n) for n in ("", "_2", "_3", "_4") for thing in _THINGS for action in _ACTIONS]
    return [
        Tool(
            f"{action}_{thing}{suffix}",
            {
                "type": "object",
                "properties": {"name": {"type": "string", "description": f"The name of the {thing}."}},
                "required": ["name"],
            },
            f"Use this to {action} a {thing} in the user's project. It returns plain text.",
        )
        for action, thing, suffix in names[:count]
    ]


def as_text(tools: list[Tool]) -> str:
    """For a route or a target that takes no tools."""
    return "".join(json.dumps([tool.name, tool.description, tool.parameters]) + "\n" for tool in tools)


def made_up_call(tools: list[Tool], rng: random.Random) -> ToolCall:
    call_id = "".join(rng.choices(string.ascii_letters, k=_ID_CHARACTERS))
    return ToolCall(call_id, rng.choice(tools).name, json.dumps({"name": rng.choice(_THINGS)}))


def whole_calls(calls: list[ToolCall]) -> list[ToolCall]:
    """A call that was cut off would get the next request refused."""
    return [call for call in calls if call.id and call.name and isinstance(parse_json(call.arguments), dict)]


def tool_turns(text: str, calls: list[ToolCall], result: str) -> list[Turn]:
    """The model's turn and a result for each of its calls. The last holds `result`."""
    results = [tool_result(call.id, result if call is calls[-1] else "Done.") for call in calls]
    return [assistant(*[text] * bool(text), *calls), *results]
