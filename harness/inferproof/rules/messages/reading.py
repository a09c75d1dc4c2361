"""The parts of an exchange that the rules of this area look at, and where the rules come from."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, as_str

_SDK = "https://github.com/anthropics/anthropic-sdk-python/blob/v2.25.0/src/anthropic"
UNREADABLE = ("streaming.event-data", "streaming.event-end", "streaming.encoding")


def documented(page: str) -> str:
    return f"Anthropic's API documentation: https://platform.claude.com/docs/en/{page}"


def in_sdk(path: str) -> str:
    return f"Anthropic's Python client: {_SDK}/{path}"


def message_of(exchange: Exchange) -> Json | None:
    """The body of an unstreamed success."""
    body = exchange.reply.json
    asked = exchange.request.legal and not exchange.request.streams
    return body if asked and exchange.ok and isinstance(body, dict) else None


def events_of(exchange: Exchange) -> list[Json]:
    """Without pings, and the error that may end any stream."""
    if not (exchange.accepted and exchange.request.legal and exchange.request.streams):
        return []
    return [one for one in exchange.reply.chunks if not one.get("error") and one.get("type") not in ("error", "ping")]


def of_type(events: list[Json], kind: str) -> list[Json]:
    return [event for event in events if event.get("type") == kind]


def ending_of(exchange: Exchange) -> Json | None:
    """The object that holds `stop_reason` and `stop_sequence`, in a reply that was received whole."""
    deltas = of_type(events_of(exchange), "message_delta") if exchange.ok else []
    return as_dict(deltas[-1].get("delta")) if deltas else message_of(exchange)


def type_of(value: object) -> str:
    return as_str(as_dict(value).get("type"))
