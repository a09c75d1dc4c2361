"""One call of a workload file, in the same shape whatever the file's format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inferproof.api.prompt import Image
from inferproof.api.routes import CHAT

FILE_ROUTE = CHAT  # whose spelling of messages these files use, whichever route the load calls
Messages = list[dict[str, Any]]
_CHARACTERS_PER_TOKEN = 4


@dataclass(slots=True)
class Row:
    """It has `messages`, a `body`, or `prompt_tokens` for a prompt that is made up."""

    messages: Messages | None = None
    options: dict[str, Any] = field(default_factory=dict)  # tools and the like, spelled as the messages are
    body: dict[str, Any] | None = None  # a whole request
    route: str | None = None  # the body's; without one it goes to the load's route
    recorded: bool = False  # the body is one that a client really sent
    extra_body: dict[str, Any] = field(default_factory=dict)
    prompt_tokens: int | None = None
    blocks: Sequence[Any] = ()  # hash ids: rows that begin with the same ones share that much of their prompt
    block_tokens: int = 512
    max_tokens: int | None = None
    at_s: float | None = None

    session: str | None = None  # its rows go one after the other
    name: str | None = None  # where rows are chained instead: this one's,
    parent: str | None = None  # and that of the row before it
    continues: bool = False  # it is added to the session's earlier turns and the target's replies
    last: bool = False  # nothing more of its session will come
    pause_s: float = 0.0  # after the session's previous reply
    line: int = 0
    round: int = 0  # how often the file has been sent before

    @property
    def estimated_tokens(self) -> int:
        if self.prompt_tokens is not None:
            return self.prompt_tokens
        return len(str(self.body or [self.messages, self.options])) // _CHARACTERS_PER_TOKEN

    def untranslatable(self) -> list[str]:
        """What another route's spelling would lose."""
        prompt = FILE_ROUTE.decode({"messages": self.messages} | self.options)
        kept = FILE_ROUTE.encode(prompt).keys() | {"n", "logprobs"}  # which are left out at their defaults
        linked = any(not image.data for image in prompt.all(Image))
        return [name for name, value in self.options.items() if value and name not in kept] + ["an image URL"] * linked


def said(text: str | None, system: str | None = None) -> Messages | None:
    opening = [{"role": "system", "content": system}] if system else []
    return None if text is None else [*opening, {"role": "user", "content": text}]


def checked(messages: list[Any]) -> Messages | None:
    if not all(isinstance(message, dict) and "role" in message for message in messages):
        raise ValueError('messages must be a list such as [{"role": "user", "content": "Hello"}].')
    return messages or None


def one_session(rows: list[Row], *, continues: bool) -> list[Row]:
    """The turns of a record that holds a whole conversation."""
    for row in rows if len(rows) > 1 else ():
        row.session, row.continues, row.last = "", continues, row is rows[-1]
    return rows
