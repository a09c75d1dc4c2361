"""Judgements that every optional feature needs: was a request served, refused or mishandled, and was it read?"""

from inferproof.api.exchange import Exchange
from inferproof.api.refusal import Refusal, speaks_of_overflow
from inferproof.rules.errors.requests import is_fault
from inferproof.rules.rule import HELD, Broken, Judgement, expect

NATURAL_ENDS = ("stop", "eos_token")  # the second is a tolerated spelling
_NOT_ITS_FAULT = (501, 503, 504)  # a feature that the server lacks, or overload


def key_refused(exchange: Exchange) -> bool:
    """Turned down for who asks, which says nothing of what the endpoint offers."""
    return exchange.status in (401, 403, 407) or exchange.refusal in (Refusal.KEY, Refusal.CREDIT)


def declined(exchange: Exchange) -> bool:
    """A no to the request itself."""
    return (exchange.refused and not key_refused(exchange)) or exchange.status == 501


def not_offered(exchange: Exchange) -> bool:
    """The endpoint says that it lacks the route or the feature."""
    return exchange.status in (404, 405, 410, 501) or (declined(exchange) and exchange.refusal is Refusal.UNSUPPORTED)


def too_long(exchange: Exchange) -> bool:
    return speaks_of_overflow(exchange.reply.error)


def crashed(exchange: Exchange) -> bool:
    return is_fault(exchange) and exchange.status not in _NOT_ITS_FAULT


def judge_no_crash(exchange: Exchange) -> Judgement:
    if crashed(exchange) and not too_long(exchange):
        return Broken("an answer, or a 4xx that says what is not supported", exchange.summary())
    return HELD if exchange.ok else None


def judge_served(exchange: Exchange, what: str) -> Judgement:
    """For a request that must work because the endpoint has shown that it offers the feature."""
    # A failure behind a 200 has not been retried, so it may be a passing one.
    if (exchange.refused or declined(exchange) or crashed(exchange)) and not (exchange.accepted or too_long(exchange)):
        return Broken(f"an answer to {what}", exchange.summary())
    return HELD if exchange.ok else None


def judge_refused(exchange: Exchange, what: str, status: int = 400) -> Judgement:
    if exchange.ok or (crashed(exchange) and not exchange.accepted):
        return Broken(f"HTTP {status} for {what}", exchange.summary())
    return HELD if exchange.refused else None


def prompt_tokens(exchange: Exchange) -> int | None:
    """None where the reply gives no count that could be real."""
    return (exchange.reply.counts.prompt or None) if exchange.ok else None


def judge_read(short: Exchange, long: Exchange, where: str, words: int) -> Judgement:
    """The second request has this many more words in one place. No tokenizer makes one token of four words."""
    before, after = prompt_tokens(short), prompt_tokens(long)
    if before is None or after is None:
        return None
    expected = f"more prompt tokens after adding {words} words to {where}"
    return expect(after - before >= words // 4, expected, f"{before}, then {after}")
