"""The conditions under which a breach showed. One that all its cases share may be what brings it about."""

from inferproof.api.exchange import Exchange
from inferproof.vocabulary import Condition


def conditions_of(exchange: Exchange) -> frozenset[Condition]:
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
