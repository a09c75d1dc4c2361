"""What the model sets out to say: thoughts, then text, JSON or tool calls, as a lazy run of tokens."""

import enum
import itertools
import random
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from inferproof_reference.engines.simulated.chat_request import ChatRequest
from inferproof_reference.engines.simulated.instances import instance_of
from inferproof_reference.engines.simulated.instructions import Prose, tools_wanted, understand
from inferproof_reference.engines.simulated.model import Drawn, ToyModel
from inferproof_reference.engines.simulated.parameters import Options
from inferproof_reference.engines.simulated.sampling import Sampler
from inferproof_reference.engines.simulated.settings import EngineSettings
from inferproof_reference.engines.simulated.template import text_of
from inferproof_reference.engines.simulated.vision import urls_in

_USUAL_LENGTHS = range(12, 40)
_WAYWARD_LENGTHS = range(30, 120)


class Channel(enum.Enum):
    REASONING = enum.auto()
    CONTENT = enum.auto()
    CALL = enum.auto()  # one token that opens a tool call
    ARGUMENTS = enum.auto()


class Step(NamedTuple):
    channel: Channel
    drawn: Drawn
    function: str = ""


class Author:
    """Plans one choice. Whatever can be refused is worked out at once, before any token is drawn."""

    def __init__(
        self, model: ToyModel, settings: EngineSettings, options: Options, prompt: Sequence[int], choice: int
    ) -> None:
        self._model, self._settings, self._options = model, settings, options
        self._sampler = Sampler(options.sampling, choice, settings.repeatable)
        self._state = random.Random(zlib.crc32(array("I", prompt))).getrandbits(64)

    def continuation(self, prompt: str, colours: Sequence[str] = ()) -> Iterator[Step]:
        lengths = _USUAL_LENGTHS if self._settings.obeys_instructions else _WAYWARD_LENGTHS
        usual = Prose(lengths[self._state % len(lengths)])
        plan = understand(prompt, usual, colours) if self._settings.obeys_instructions else usual
        if isinstance(plan, Prose):
            return _on(Channel.CONTENT, self._prose(None if self._options.ignore_eos else plan.tokens))
        sequel = self._prose(None) if self._options.ignore_eos else ()
        return _on(Channel.CONTENT, itertools.chain(self._model.recite(plan, self._sampler), sequel))

    def reply(self, chat: ChatRequest, colours: list[str]) -> Iterator[Step]:
        """`colours` has one entry for each picture in the conversation."""
        users = [at for at, message in enumerate(chat.messages) if message["role"] == "user"]
        asked = text_of(chat.messages[users[-1]]) if users else ""
        answer: Iterable[Step]
        if functions := self._functions_to_call(chat, asked):
            answer = [step for at, function in enumerate(functions) for step in self._call(function, at)]
        elif chat.schema is not None:
            answer = _on(Channel.CONTENT, self._json(chat.schema, "response_format"))
        else:
            recent = len(urls_in(chat.messages[users[-1] :])) if users else 0
            answer = self.continuation(asked, colours[-recent:])  # with none in the last turn, all of them
        thoughts = self._model.prose(self._state // 3, None, self._sampler)
        return itertools.chain(
            _on(Channel.REASONING, itertools.islice(thoughts, self._settings.reasoning_tokens * chat.thinks)), answer
        )

    def _functions_to_call(self, chat: ChatRequest, asked: str) -> Sequence[Mapping[str, Any]]:
        heeds = self._settings.obeys_instructions and chat.messages[-1]["role"] == "user"
        wanted = tools_wanted(asked, chat.callable_functions) if heeds else []
        if not wanted and chat.must_call:
            return chat.callable_functions[:1]
        return wanted if chat.several_calls else wanted[:1]

    def _call(self, function: Mapping[str, Any], position: int) -> Iterator[Step]:
        yield Step(Channel.CALL, next(self._model.constrained("<")), function["name"])
        schema = {"type": "object"} | (function.get("parameters") or {})
        yield from _on(Channel.ARGUMENTS, self._json(schema, "tools", position))

    def _json(self, schema: Mapping[str, Any], param: str, position: int = 0) -> Iterator[Drawn]:
        # Seeding the value with a few sampled tokens makes it vary exactly when text would.
        sampled = tuple(drawn.token for drawn in itertools.islice(self._prose(None), 6))
        return self._model.constrained(instance_of(schema, hash((self._state, position, sampled)), param))

    def _prose(self, length: int | None) -> Iterator[Drawn]:
        return self._model.prose(self._state, length, self._sampler)


def _on(channel: Channel, tokens: Iterable[Drawn]) -> Iterator[Step]:
    return (Step(channel, drawn) for drawn in tokens)
