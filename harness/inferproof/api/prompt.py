"""What is asked of a model, in no route's spelling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, TypeVar

Json = dict[str, Any]
Role = Literal["system", "developer", "user", "assistant", "tool"]


class Feature(StrEnum):
    """What some routes can express and others cannot. The values complete "The route cannot express ..."."""

    ROLES = "turns with roles"
    NO_CAP = "a request without a token limit"
    STOPS = "stop sequences"
    TOOLS = "tools"
    IMAGES = "images"
    REASONING = "reasoning"
    JSON_OBJECT = "JSON mode"
    JSON_SCHEMA = "a JSON schema"
    CHOICES = "several choices"
    SEED = "a seed"
    LOGPROBS = "log probabilities"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Image:
    data: str  # base64
    media_type: str = "image/png"


@dataclass(frozen=True)
class Reasoning:
    text: str
    signature: str = ""  # what the server gave with it, and wants back
    id: str = ""
    fields: Json = field(default_factory=dict, compare=False)  # as the server spelt it, where it has a choice


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    fields: Json = field(default_factory=dict, compare=False)  # a server's own additions, which it may want back


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    content: str | tuple[Text | Image, ...]


Part = Text | Image | Reasoning | ToolCall | ToolResult
SomePart = TypeVar("SomePart", bound=Part)


@dataclass(frozen=True)
class Turn:
    role: Role
    content: str | tuple[Part, ...]  # a string is sent as one, and parts as a list

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Text(self.content),) if isinstance(self.content, str) else self.content

    def all(self, kind: type[SomePart]) -> list[SomePart]:
        return [part for part in self.parts if isinstance(part, kind)]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.all(Text))

    def in_parts(self) -> "Turn":
        return Turn(self.role, self.parts)


def turn(role: Role, *content: str | Part) -> Turn:
    """A lone string stays one; anything else becomes a list of parts."""
    if len(content) == 1 and isinstance(content[0], str):
        return Turn(role, content[0])
    return Turn(role, tuple(Text(part) if isinstance(part, str) else part for part in content))


def system(*content: str | Part) -> Turn:
    return turn("system", *content)


def user(*content: str | Part) -> Turn:
    return turn("user", *content)


def assistant(*content: str | Part) -> Turn:
    return turn("assistant", *content)


def tool_result(call_id: str, content: str | tuple[Text | Image, ...]) -> Turn:
    return Turn("tool", (ToolResult(call_id, content),))


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Json | None = None
    description: str | None = None
    strict: bool = False


@dataclass(frozen=True)
class Forced:
    """The tool choice that names one function."""

    name: str


ToolChoice = Literal["auto", "none", "required"] | Forced


@dataclass(frozen=True)
class Format:
    """Output as JSON: any object, or with a schema one that matches it."""

    schema: Json | None = None
    name: str = "answer"
    strict: bool = True


@dataclass(frozen=True)
class Prompt:
    """None and empty mean that nothing is said, and the server's default holds."""

    turns: Sequence[Turn] = ()
    model: str = ""
    cap: int | None = None  # the most tokens that one choice may have
    stops: Sequence[str] = ()
    tools: Sequence[Tool] = ()
    tool_choice: ToolChoice | None = None
    parallel_calls: bool | None = None
    format: Format | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    n: int = 1  # choices in all
    logprobs: int | None = None  # how many alternatives to give with each token's own
    user: str | None = None
    stream: bool = False
    stream_usage: bool = False  # some routes give it unasked
    extra: Json = field(default_factory=dict)  # fields in one route's own spelling, sent as they are

    def all(self, kind: type[SomePart]) -> list[SomePart]:
        """The parts of that kind, also those inside a tool's result."""
        return [part for part in self._parts() if isinstance(part, kind)]

    def _parts(self) -> Iterator[Part]:
        for part in (part for one in self.turns for part in one.parts):
            yield part
            if isinstance(part, ToolResult):
                yield from Turn("tool", part.content).parts

    @property
    def text(self) -> str:
        """All the plain text that it holds."""
        return "\n".join(part.text for part in self.all(Text))

    @property
    def features(self) -> set[Feature]:
        """What a route needs to express it. One without roles is given the turns as lines."""
        kinds = set(map(type, self._parts()))
        used = {
            Feature.NO_CAP: self.cap is None,
            Feature.STOPS: self.stops,
            Feature.TOOLS: self.tools or self.tool_choice or kinds & {ToolCall, ToolResult},
            Feature.IMAGES: Image in kinds,
            Feature.REASONING: Reasoning in kinds,
            Feature.JSON_OBJECT: self.format and self.format.schema is None,
            Feature.JSON_SCHEMA: self.format and self.format.schema is not None,
            Feature.CHOICES: self.n > 1,
            Feature.SEED: self.seed is not None,
            Feature.LOGPROBS: self.logprobs is not None,
        }
        return {feature for feature, is_used in used.items() if is_used}
