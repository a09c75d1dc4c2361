"""The routes that generate text. A new one is a module here, and an entry in ROUTES."""

from inferproof.api.route import Route
from inferproof.api.routes.chat import CHAT
from inferproof.api.routes.completions import COMPLETIONS
from inferproof.api.routes.messages import MESSAGES
from inferproof.api.routes.responses import RESPONSES

__all__ = ["BY_PATH", "CAP_FIELDS", "CHAT", "COMPLETIONS", "MESSAGES", "RESPONSES", "ROUTES", "route_at"]

ROUTES = {route.name: route for route in (CHAT, RESPONSES, MESSAGES, COMPLETIONS)}  # the most useful first
BY_PATH = {route.path: route for route in ROUTES.values()}
CAP_FIELDS = tuple(dict.fromkeys(name for route in ROUTES.values() for name in route.cap_fields))


def route_at(path: str) -> Route | None:
    """The route that a URL's path ends in, under any prefix."""
    ends = [end for end in BY_PATH if path.rstrip("/").endswith(end)]
    return BY_PATH[max(ends, key=len)] if ends else None
