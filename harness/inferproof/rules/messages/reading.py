"""The parts of an exchange that the rules of this area look at, and where the rules come from."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, as_str
from inferproof.rules.scope import content_events, is_whole_completion

_SDK = "https://github.com/anthropics/anthropic-sdk-python/blob/v2.25.0/src/anthropic"


def documented(page: str) -> str:
    return f"Anthropic's API documentation: https://platform.claude.com/docs/en/{page}"


def in_sdk(path: str) -> str:
    return f"Anthropic's Python client: {_SDK}/{path}"


def message_of(exchange: Exchange) -> Json | None:
    """The body of an unstreamed success."""
    return as_dict(exchange.reply.json) if is_whole_completion(exchange) else None


def events_of(exchange: Exchange) -> list[Json]:
    return content_events(exchange) if exchange.accepted and exchange.request.legal and exchange.request.streams else []


def of_type(events: list[Json], kind: str) -> list[Json]:
    return [event for event in events if event.get("type") == kind]


def ending_of(exchange: Exchange) -> Json | None:
    """The object that holds `stop_reason` and `stop_sequence`, in a reply that was received whole."""
    deltas = of_type(events_of(exchange), "message_delta") if exchange.ok else []
    return as_dict(deltas[-1].get("delta")) if deltas else message_of(exchange)


def type_of(value: object) -> str:
    return as_str(as_dict(value).get("type"))
