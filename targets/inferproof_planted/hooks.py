"""The decorators that turn a small function into a defect or a dialect.

The function's name is the plant's name and its docstring is the description. A defect's decorator takes the id of
the rule that it must trip; a dialect's takes the tolerances that it needs, if any. `on=` names the routes.
A hook whose routes include chat is written for chat; /responses and /messages reach it through a translation.
"""

import dataclasses
import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from inferproof_base.errors import ConfigError
from inferproof_planted.call import Call
from inferproof_planted.choices import choices_of
from inferproof_planted.events import Events, Json
from inferproof_planted.reply import Pieces, Reply
from inferproof_planted.routes import CHAT, LEGACY, PATHS, name_of

Around = Callable[[Call], Awaitable[Reply]]
JsonHook = Callable[[Json, Call], None]
Hook = TypeVar("Hook", bound=Callable[..., Any])
Kind = Literal["defect", "dialect"]


@dataclass(frozen=True)
class Plant:
    kind: Kind
    name: str
    description: str
    rules: tuple[str, ...]
    tolerances: tuple[str, ...]
    routes: tuple[str, ...] | None  # paths; None: every route
    handle: Around
    speaks_chat: bool = False
    reads_reply: bool = True
    by_route: bool = True  # False: it is about no route in particular

    @property
    def text_routes(self) -> tuple[str, ...]:
        """Which of chat, completions, responses and messages can express it."""
        paths = PATHS.values() if self.routes is None else self.routes
        return tuple(name for name, path in PATHS.items() if self.by_route and path in paths)

    def on(self, *names: str) -> Self:
        """The same plant on these routes alone."""
        known = [*PATHS, "embeddings", "models", "moderations", "files", "batches"]
        known = known if self.routes is None else [name_of(path) for path in self.routes]
        for name in names:
            if name not in known:
                problem = f"The {self.kind} {self.name} cannot be planted on this route."
                raise ConfigError(problem, got=repr(name), fix=f"After the @, name one of: {', '.join(known)}.")
        return dataclasses.replace(self, routes=tuple(PATHS.get(name, name) for name in names))


async def _around(hook: Around, call: Call) -> Reply:
    return await hook(call)


async def _request(hook: Callable[[Call], Reply | None], call: Call) -> Reply:
    return hook(call) or await call.forward()


async def _reply(hook: Callable[[Reply, Call], Reply | None], call: Call) -> Reply:
    reply = await call.forward()
    return hook(reply, call) or reply


async def _error(hook: Callable[[Reply, Call], Reply | None], call: Call) -> Reply:
    reply = await call.forward()
    return reply if reply.status < 400 else hook(reply, call) or reply


async def _wire(hook: Callable[[Pieces, Call], Pieces], call: Call) -> Reply:
    reply = await call.forward()
    if reply.events is not None:
        reply.recoders.append(lambda pieces: hook(pieces, call))
    return reply


async def _stream(hook: Callable[[Events, Call], Events], call: Call) -> Reply:
    reply = await call.forward()
    if reply.events is not None:
        reply.events = hook(reply.events, call)
    return reply


async def _chunks(hook: Callable[[list[Json], Call], None], call: Call) -> Reply:
    async def edited(events: Events, call: Call) -> Events:
        gathered = [event async for event in events]
        chunks = [event for event in gathered if isinstance(event, dict)]
        hook(chunks, call)
        for chunk in chunks:
            yield chunk
        for event in gathered:
            if isinstance(event, bytes):
                yield event

    return await _stream(edited, call)


async def _chunk(hook: JsonHook, call: Call) -> Reply:
    async def edited(events: Events, call: Call) -> Events:
        async for event in events:
            if isinstance(event, dict) and not event.get("error"):
                hook(event, call)
            yield event

    return await _stream(edited, call)


async def _whole(hook: JsonHook, call: Call) -> Reply:
    reply = await call.forward()
    if reply.ok and reply.body:
        hook(reply.body, call)
    return reply


async def _json(hook: JsonHook, call: Call) -> Reply:
    return await (_chunk if call.streamed else _whole)(hook, call)


async def _choice(hook: JsonHook, call: Call) -> Reply:
    def each(body: Json, call: Call) -> None:
        for choice in choices_of(body):
            hook(choice, call)

    return await _json(each, call)


async def _usage(hook: JsonHook, call: Call) -> Reply:
    return await _json(lambda body, call: hook(body["usage"], call) if body.get("usage") else None, call)


@dataclass(frozen=True)
class _Decorator(Generic[Hook]):
    kind: Kind
    run: Callable[[Hook, Call], Awaitable[Reply]]
    usual_routes: tuple[str, ...] | None

    def __call__(
        self, *marks: str, on: str | Sequence[str] | None = None, by_route: bool = True
    ) -> Callable[[Hook], Plant]:
        routes = self.usual_routes if on is None else (on,) if isinstance(on, str) else tuple(on)
        rules, tolerances = (marks, ()) if self.kind == "defect" else ((), marks)

        def plant(hook: Hook) -> Plant:
            if not hook.__doc__ or (self.kind == "defect" and not rules):
                raise TypeError(f"{hook.__name__} needs a docstring and, if it is a defect, the id of a rule.")
            name, description = hook.__name__.replace("_", "-"), hook.__doc__.splitlines()[0]
            handle, speaks_chat = functools.partial(self.run, hook), CHAT in (routes or ())
            reads_reply = self.run is not _request
            return Plant(
                self.kind, name, description, rules, tolerances, routes, handle, speaks_chat, reads_reply, by_route
            )

        return plant


class _Decorators:
    def __init__(self, kind: Kind) -> None:
        # On every route, unless `on=` says otherwise.
        self.around = _Decorator(kind, _around, None)  # async (call) -> Reply; calls `await call.forward()` itself
        self.request = _Decorator(kind, _request, None)  # (call): edit it, or return a Reply to answer it
        self.reply = _Decorator(kind, _reply, None)  # (reply, call): edit it, or return another
        self.error = _Decorator(kind, _error, None)  # the same, for a status of 400 or more
        self.wire = _Decorator(kind, _wire, None)  # async generator over a stream's bytes

        # On successful chat and legacy completions, unless `on=` says otherwise.
        completions = (CHAT, LEGACY)
        self.whole = _Decorator(kind, _whole, completions)  # (body, call): an unstreamed reply
        self.chunk = _Decorator(kind, _chunk, completions)  # (chunk, call): each chunk, as it passes
        self.json = _Decorator(kind, _json, completions)  # (body or chunk, call): both of those
        self.choice = _Decorator(kind, _choice, completions)  # (choice, call): each choice, in both modes
        self.usage = _Decorator(kind, _usage, completions)  # (usage, call): in both modes
        self.chunks = _Decorator(kind, _chunks, completions)  # (list, call): all chunks, held until the stream ends
        self.stream = _Decorator(kind, _stream, completions)  # async generator over a stream's events


defect, dialect = _Decorators("defect"), _Decorators("dialect")
