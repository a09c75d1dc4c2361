"""What every fault has: a link, a moment, and a way to strike and be lifted."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from inferproof.chaos.moment import Moment
from inferproof.chaos.toxiproxy import Proxy
from inferproof.chaos.upstream import Upstream
from inferproof.results.faults import LinkName
from inferproof_base.files import Settings
from inferproof_base.processes import Child

Seconds = Annotated[float, Field(gt=0, le=600)]
Milliseconds = Annotated[int, Field(ge=1, le=600_000)]
Strike = Callable[[], None]


class Effect(Enum):
    SLOWS = auto()  # every byte still arrives
    BREAKS = auto()  # the other side is told, by an error or a closed connection
    SILENCES = auto()  # the other side is told nothing, and only its own timeout ends the wait


@dataclass(frozen=True)
class Program:
    """A process that we started, and may therefore end."""

    child: Child
    wait_until_ready: Callable[[], None]


@dataclass(frozen=True)
class Link:
    """A proxy to each replica, and what we hold of the far end."""

    proxies: list[Proxy]
    upstream: Upstream | None = None
    program: Program | None = None


class Fault(Settings):
    kind: str
    link: LinkName
    when: Moment = Moment.BEFORE_CONNECT
    for_s: Seconds | None = None
    keep: bool = False

    effect: ClassVar[Effect] = Effect.BREAKS
    moments: ClassVar[tuple[Moment, ...]] = tuple(Moment)

    @field_validator("kind", "link", "when", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        return canonical(name) if isinstance(name, str) else name

    @model_validator(mode="after")
    def _can_strike_then(self) -> Self:
        if self.when not in self.moments:
            raise ValueError(f"{self.kind} cannot strike {self.when}. Set when to {' or '.join(self.moments)}.")
        if self.keep and self.for_s:
            raise ValueError("keep and for_s contradict each other. Remove one.")
        return self

    @property
    def needs_calls_held(self) -> bool:
        return self.when is not Moment.BEFORE_CONNECT

    @property
    def cuts_off_the_client(self) -> bool:
        return self.link == "client-gateway" and self.effect is not Effect.SLOWS

    @property
    def spares_a_replica(self) -> bool:
        return False

    @property
    def imposed_s(self) -> float:
        """The most that the fault by itself delays a call of the usual size."""
        return self.for_s or 0.0

    def obstacle(self, link: Link) -> str | None:
        """Why the fault cannot be injected on this link."""
        return None

    def armed(self, link: Link) -> AbstractContextManager[Strike]:
        """Prepare the fault. Calling what it yields makes it strike; leaving the block lifts it."""
        raise NotImplementedError

    def is_in_place(self, link: Link) -> bool | None:
        """Look at the link itself, during the fault. None: only the calls can tell."""
        return None

    def least_delay_s(self, sent_bytes: int, received_bytes: int) -> float:
        """A call of this size that was quicker has not met the fault."""
        return 0.0


def canonical(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")
