"""Comparing a JSON object with the fields that it owes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inferproof.rules.rule import Broken, shown

_YEAR_5000_S = 10**11  # today, counted in milliseconds, lies far beyond


class Kind(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


NAME = Kind("a string that is not empty", lambda value: type(value) is str and value != "")
TEXT = Kind("a string", lambda value: type(value) is str)
TEXT_OR_NULL = Kind("a string or null", lambda value: value is None or type(value) is str)
INDEX = Kind("an integer from 0", lambda value: type(value) is int and value >= 0)
UNIX_TIME = Kind("whole Unix seconds", lambda value: type(value) is int and 0 <= value < _YEAR_5000_S)
OBJECT = Kind("an object", lambda value: type(value) is dict)
OBJECTS = Kind("a list of objects", lambda value: type(value) is list and all(type(one) is dict for one in value))


def exactly(text: str) -> Kind:
    return Kind(repr(text), lambda value: value == text)


def misfit(body: Mapping[str, Any], fields: Mapping[str, Kind], where: str) -> Broken | None:
    """The first field that is not of its kind. One that is absent counts as null."""
    for name, kind in fields.items():
        if not kind.fits(body.get(name)):
            got = f"`{name}` is {shown(body[name])}" if name in body else f"no `{name}` in {shown(body)}"
            return Broken(f"`{name}` in {where} is {kind.description}", got)
    return None
