"""Ways of making a prompt long. In each, the size is a straight line in the number of units and of letters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inferproof.api.prompt import Feature, Tool, assistant, system, user

Options = dict[str, Any]  # fields of a Prompt
ALPHABET = "abcdefgh"
_LETTERS = "".join(f" {letter}" for letter in ALPHABET)  # words of one letter: no tokenizer joins two of them
_QUESTION = "\nNow write a long story."
_EXCHANGES = 3


def _one_message(bulk: str, ending: str) -> Options:
    return {"turns": [user(bulk + ending)]}


def _system(bulk: str, ending: str) -> Options:
    return {"turns": [system(bulk), user("Hi" + ending)]}


def _history(bulk: str, ending: str) -> Options:
    return {"turns": [*[user(bulk), assistant(bulk)] * _EXCHANGES, user("Hi" + ending)]}


def _parts(bulk: str, ending: str) -> Options:
    return {"turns": [user(bulk, bulk, "Hi" + ending)]}


def _tool(bulk: str, ending: str) -> Options:
    return _one_message("Hi", ending) | {"tools": [Tool("note", {"type": "object", "properties": {}}, bulk)]}


@dataclass(frozen=True)
class Layout:
    place: Callable[[str, str], Options]
    unit: str = _LETTERS
    copies: int = 1  # how often `place` uses the bulk
    needs: tuple[Feature, ...] = ()

    @property
    def unit_bytes(self) -> int:
        return len(self.unit.encode()) * self.copies

    def options(self, opening: str, units: int, letters: int) -> Options:
        padding = (_LETTERS * (letters // len(ALPHABET) + 1))[: 2 * letters]
        return self.place(opening + self.unit * units, padding + _QUESTION)


PLAIN = Layout(_one_message)
# A server that guesses from the length lets wide characters overflow, and refuses long words that fit.
WIDE = Layout(_one_message, " 東京 мир 🌍")
LONG_WORDS = Layout(_one_message, " mountain morning")
HISTORY = Layout(_history, " a b", copies=2 * _EXCHANGES, needs=(Feature.ROLES,))
SYSTEM = Layout(_system, needs=(Feature.ROLES,))
PARTS = Layout(_parts, copies=2, needs=(Feature.ROLES,))
TOOL = Layout(_tool, needs=(Feature.TOOLS,))
