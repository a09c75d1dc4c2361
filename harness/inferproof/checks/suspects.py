"""Which part of a request drew a 5xx, so that the flaw is known again in another route, mode or smaller request."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.routes import CAP_FIELDS, ROUTES

Features = frozenset[Hashable]
_NAMES = {"model", "role", "type", "tool_choice", "reasoning_effort", "truncation"}  # strings that are not free text
# What the routes spell differently, so that a flaw is known again on the next one.
_COMMON_NAMES = {route.input_field: "prompt" for route in ROUTES.values()}
_COMMON_NAMES |= dict.fromkeys(CAP_FIELDS, "cap")
_DEEPEST = 8


class Suspects:
    """What a failed request has, and no served one had, is suspect.

    An invalid request is wrong as a whole, so it is known by all its suspects together. Any one suspect of a legal
    request may be the cause, so each counts alone.
    """

    def __init__(self) -> None:
        self._served: set[Hashable] = set()
        self._faults: dict[Features, list[Exchange]] = {}

    def faults_like(self, request: Request, flaw: str | None = None) -> list[Exchange]:
        """The faults drawn so far by the worst flaw that this request has."""
        if not self._faults:
            return []
        has = frozenset().union(*_views(request), [flaw])
        matches = [drawn for parts, drawn in self._faults.items() if parts <= has]
        return sorted([[], *matches], key=len)[-1].copy()

    def failed(self, exchange: Exchange, flaw: str | None = None) -> None:
        """`flaw` names what is wrong where the request's fields do not show it, as with its length."""
        views = _views(exchange.request)
        new = frozenset([flaw]) if flaw else next(filter(None, (view - self._served for view in views)), views[-1])
        has = frozenset().union(*views, [flaw])
        alone = [frozenset([one]) for one in new]
        for parts in {*(alone if exchange.request.legal else [new]), *(one for one in self._faults if one <= has)}:
            self._faults.setdefault(parts, []).append(exchange)

    def answered(self, exchange: Exchange) -> None:
        """A request that is now served or refused had met a passing fault."""
        request = exchange.request
        if exchange.accepted:
            self._served.update(*_views(request)[:-1])
        for parts, drawn in list(self._faults.items()):
            drawn[:] = [one for one in drawn if one.request != request]
            if not drawn or parts <= self._served:
                del self._faults[parts]


def _views(request: Request) -> list[Features]:
    """From the most general description of a request to the most exact."""
    body = request.json
    nodes = [node for name, value in body.items() for node in _nodes((_COMMON_NAMES.get(name, name),), value)]
    shape: set[Hashable] = {_feature(path, value) for path, value in nodes}
    shape |= {("key", request.key), *request.headers}
    if request.method == "POST":
        shape.add(("has", bool(body), "model" in body, any(path == ("prompt",) for path, _ in nodes)))
    in_mode = frozenset((request.method, request.path, request.streams, one) for one in shape)
    texts = frozenset(hash(value) for _, value in nodes if isinstance(value, str))
    return [frozenset(shape), in_mode, texts, frozenset([hash(replace(request, legal=True))])]


def _nodes(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield path, value
    if len(path) < _DEEPEST and isinstance(value, dict):
        for name, inner in value.items():
            yield from _nodes((*path, name), inner)
    elif len(path) < _DEEPEST and isinstance(value, list):
        for inner in value:
            yield from _nodes((*path, "[]"), inner)


def _feature(path: tuple[str, ...], value: Any) -> Hashable:
    if isinstance(value, str) and path[-1] in _NAMES:
        return path, value
    if len(path) == 1 and isinstance(value, int | float):
        return path, "any" if path[0] in ("cap", "seed") and 0 < value < 1 << 20 else repr(value)
    return path, type(value).__name__, bool(value)
