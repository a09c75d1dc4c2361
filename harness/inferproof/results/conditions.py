"""The conditions under which a breach showed. One that all its cases share may be what brings it about."""

from collections.abc import Sequence

from inferproof.api.exchange import Exchange
from inferproof.vocabulary import Condition

_OPTIONS = frozenset({Condition.CHOICES, Condition.STOPS, Condition.FORMAT, Condition.LOGPROBS})


def conditions_of(exchanges: Sequence[Exchange], *, every_call: bool) -> frozenset[Condition]:
    """Unless its rule judges every call, that a breach was streamed, or cut, may only be its check's choice."""
    met = _met_by(exchanges[0]) if exchanges else frozenset()
    return met if every_call else met & _OPTIONS


def _met_by(exchange: Exchange) -> frozenset[Condition]:
    if not exchange.request.generates:
        return frozenset()
    prompt, reply = exchange.request.prompt, exchange.reply
    met = {
        Condition.STREAMED: prompt.stream,
        Condition.UNSTREAMED: not prompt.stream,
        Condition.STREAMED_USAGE: prompt.stream_usage,
        Condition.CHOICES: prompt.n > 1,
        Condition.STOPS: prompt.stops,
        Condition.FORMAT: prompt.format,
        Condition.LOGPROBS: prompt.logprobs is not None,
        Condition.CUT: reply.finish_reason == "length" or (prompt.cap and len(reply.token_times_s) >= prompt.cap),
    }
    return frozenset(condition for condition, holds in met.items() if holds)
