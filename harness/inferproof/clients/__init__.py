"""Agent clients, as data: the forms that each sends, and the rules that it cannot do without. One TOML file each."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Json

from inferproof.vocabulary import Condition
from inferproof_base.files import Settings, load_toml, suggest

_FOLDER = Path(__file__).parent


class Need(NamedTuple):
    rule: str
    kind: str  # only a breach whose kind holds these words; empty for any
    silent: bool = False
    tolerated: bool = False


class Needs(Settings):
    """An entry is a rule's id, or "ID: WORDS" for those of its breaches whose kind holds the words."""

    loud: list[str] = []  # the client raises an error, or never ends
    silent: list[str] = []  # it ends as if all were well, with a wrong answer or without its tool's result
    tolerates: list[str] = []  # exceptions to those two
    shown: list[str] = []  # it is not said to work without evidence on these
    never: list[Condition] = []  # a breach that shows only under one of these does not reach it


class Size(Settings):
    """Of a first request, where that is large. A word is about a token."""

    system_words: int
    tools: int
    words_a_tool: int

    @property
    def words(self) -> int:
        """Beyond those of the short form, which has one of the tools."""
        return self.system_words + (self.tools - 1) * self.words_a_tool


class Form(Needs):
    """JSON in which "$name" stands for a value. An object with "when" is sent only if that value is not empty."""

    request: Json[Any]
    tool: Json[Any]
    turn: Json[Any]  # what it adds to the request after a call
    headers: dict[str, str] = {}
    size: Size | None = None


class Client(Settings):
    name: str
    version: str
    routes: dict[str, Form]


class _Shared(Settings):
    routes: dict[str, Needs]


def client_ids() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml"))


@cache
def _shared() -> dict[str, Needs]:
    return load_toml(_FOLDER / "_every_client.toml", _Shared).routes


@cache
def all_clients() -> dict[str, Client]:
    """The coding agents first."""
    clients = {name: load_toml(_FOLDER / f"{name}.toml", Client) for name in client_ids()}
    for form in (form for client in clients.values() for form in client.routes.values()):
        form.never.extend(_shared()["all"].never)
        form.shown.extend(_shared()["all"].shown)
    return dict(sorted(clients.items(), key=lambda pair: not any(form.size for form in pair[1].routes.values())))


def rule_of(client_id: str) -> str:
    """The rule that the client's own requests put to the test."""
    return f"clients.{client_id}"


def needs_of(client_id: str, route: str) -> list[Need]:
    """Of those that match a breach, the one with the most words counts, and then the first."""
    client, own = all_clients()[client_id], rule_of(client_id)
    needs = [Need(own, "is cut", silent=True), Need(own, "")]
    for table in (client.routes[route], _shared()[route], _shared()["all"]):
        for effect in ("loud", "silent", "tolerates"):
            for rule, _, kind in (entry.partition(": ") for entry in getattr(table, effect)):
                needs.append(Need(rule, kind, effect == "silent", effect == "tolerates"))
    return needs


def checked_name(name: str) -> str:
    """CLIENT or CLIENT@ROUTE."""
    client_id, at, route = name.partition("@")
    if client_id not in client_ids():
        raise ValueError(f"{client_id!r} is not a client. {suggest(client_id, client_ids())}")
    if at and route not in (routes := all_clients()[client_id].routes):
        raise ValueError(f"{client_id} does not use the route {route!r}. Choose from: {', '.join(routes)}.")
    return name
