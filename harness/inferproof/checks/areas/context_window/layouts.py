"""Ways of making a prompt long. In each, the size is a straight line in the number of units and of letters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inferproof.api.exchange import CHAT, COMPLETIONS

Fields = dict[str, Any]
ALPHABET = "abcdefgh"
_LETTERS = "".join(f" {letter}" for letter in ALPHABET)  # words of one letter: no tokenizer joins two of them
_QUESTION = "\nNow write a long story."
_TURNS = ("user", "assistant") * 3


def _message(role: str, content: Any) -> Fields:
    return {"role": role, "content": content}


def _one_message(bulk: str, ending: str) -> Fields:
    return {"messages": [_message("user", bulk + ending)]}


def _legacy(bulk: str, ending: str) -> Fields:
    return {"prompt": bulk + ending}


def _system(bulk: str, ending: str) -> Fields:
    return {"messages": [_message("system", bulk), _message("user", "Hi" + ending)]}


def _history(bulk: str, ending: str) -> Fields:
    return {"messages": [*(_message(role, bulk) for role in _TURNS), _message("user", "Hi" + ending)]}


def _parts(bulk: str, ending: str) -> Fields:
    return {"messages": [_message("user", [{"type": "text", "text": text} for text in (bulk, bulk, "Hi" + ending)])]}


def _tool(bulk: str, ending: str) -> Fields:
    function = {"name": "note", "description": bulk, "parameters": {"type": "object", "properties": {}}}
    return _one_message("Hi", ending) | {"tools": [{"type": "function", "function": function}]}


@dataclass(frozen=True)
class Layout:
    place: Callable[[str, str], Fields]
    unit: str = _LETTERS
    copies: int = 1  # how often `place` uses the bulk
    route: str = CHAT

    @property
    def unit_bytes(self) -> int:
        return len(self.unit.encode()) * self.copies

    def fields(self, opening: str, units: int, letters: int) -> Fields:
        padding = (_LETTERS * (letters // len(ALPHABET) + 1))[: 2 * letters]
        return self.place(opening + self.unit * units, padding + _QUESTION)


PLAIN = Layout(_one_message)
LEGACY = Layout(_legacy, route=COMPLETIONS)
# A server that guesses from the length lets wide characters overflow, and refuses long words that fit.
WIDE = Layout(_one_message, " 東京 мир 🌍")
LONG_WORDS = Layout(_one_message, " mountain morning")
HISTORY = Layout(_history, " a b", copies=len(_TURNS))
SYSTEM = Layout(_system)
PARTS = Layout(_parts, copies=2)
TOOL = Layout(_tool)
