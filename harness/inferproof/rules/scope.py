"""Which exchanges a rule over completions is about."""

from inferproof.api.exchange import CHAT, COMPLETIONS, Ending, Exchange
from inferproof.api.values import as_dict, as_list, byte_length

_MARKER_TOKENS = 8  # of a window, that a server may keep for itself


def is_stream(exchange: Exchange) -> bool:
    """A stream that was asked for, on any route, however it ended."""
    request = exchange.request
    return exchange.accepted and request.legal and request.streams and exchange.reply.streamed


def is_completion_stream(exchange: Exchange) -> bool:
    return exchange.request.path in (CHAT, COMPLETIONS) and is_stream(exchange)


def is_closed_stream(exchange: Exchange) -> bool:
    """A chat or legacy stream that the server ended as if all were well."""
    ended = exchange.ending is Ending.COMPLETE
    return ended and is_completion_stream(exchange) and exchange.reply.error is None


def is_whole_completion(exchange: Exchange) -> bool:
    """An unstreamed chat or legacy success, received in full, that is a JSON object."""
    request = exchange.request
    asked = request.path in (CHAT, COMPLETIONS) and request.legal and not request.streams
    return asked and exchange.ok and isinstance(exchange.reply.json, dict)


def is_completion(exchange: Exchange) -> bool:
    return is_closed_stream(exchange) or is_whole_completion(exchange)


def is_finished_completion(exchange: Exchange) -> bool:
    """A chat or legacy reply that arrived whole, with a finish for each choice."""
    return (
        exchange.request.path in (CHAT, COMPLETIONS)
        and exchange.answered
        and all(choice.finish_reason for choice in exchange.reply.choices)
    )


def may_echo(exchange: Exchange) -> bool:
    """The text can hold input too: with `echo`, or where a server continues the last message and repeats it first."""
    asked = exchange.request.json
    last = as_dict(next(reversed(as_list(asked.get("messages"))), None))
    return bool(asked.get("echo")) or last.get("role") == "assistant"


def reasons(exchange: Exchange) -> bool:
    """The model thought before it answered, in sight or not."""
    usage = exchange.reply.usage
    return any(choice.reasoning for choice in exchange.reply.choices) or bool(usage and usage.reasoning)


def only_the_cap_binds(exchange: Exchange) -> bool:
    """So small a call that neither a context window nor a server's own output limit can have ended it."""
    request, usage = exchange.request, exchange.reply.usage
    prompt = max((usage and usage.prompt) or len(request.body), len(request.body) // 4)
    return request.cap is not None and request.cap <= 128 and prompt + request.cap <= 480


def meets_window(exchange: Exchange, window: int) -> bool:
    """The window may be what ended the reply."""
    usage = exchange.reply.usage
    prompt = (usage and usage.prompt) or len(exchange.request.body)
    output = exchange.request.cap or (usage and usage.completion) or byte_length(exchange.reply.text)
    return prompt + output >= window - _MARKER_TOKENS
