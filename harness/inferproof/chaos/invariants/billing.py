"""What is billed is what was generated."""

from collections.abc import Sequence

from inferproof.api.exchange import Exchange
from inferproof.api.values import byte_length
from inferproof.chaos.invariants.delivery import finished, is_whole, text_of
from inferproof.chaos.ledger import Charge
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, Repeat, expect, rule
from inferproof.vocabulary import Stage

_USAGE = sources.spec("CompletionUsage", derived=True)


def counts(exchange: Exchange) -> tuple[int, int] | None:
    usage = exchange.reply.usage
    return None if usage is None else (usage.prompt or 0, usage.completion or 0)


def _finished_counts(attempts: Sequence[Exchange]) -> list[tuple[int, int]]:
    return [found for attempt in attempts if finished(attempt) and (found := counts(attempt))]


def generated_tokens(attempt: Exchange) -> int:
    """The engine's own count; without one, its events with text."""
    stated = counts(attempt)
    return stated[1] if stated else len(attempt.reply.token_times_s)


def most_billable(attempts: Sequence[Exchange]) -> int:
    """Where an attempt has no count, a token for each byte: that holds for any tokenizer."""
    return max((generated_tokens(one) if counts(one) else byte_length(text_of(one)) for one in attempts), default=0)


@rule(
    "usage.once-under-fault",
    MUST,
    "A reply's usage is that of the attempt that it came from, whatever was retried or split on the way.",
    why="The customer pays for attempts that failed, or the operator bills nothing for one that did not.",
    source=_USAGE,
    stage=Stage.BILLING,
    explained_by=("streaming.one-attempt", "streaming.text-intact", "streaming.cut-shows"),
    repeat=Repeat.NOTHING,
)
def once_under_fault(call: Exchange, *attempts: Exchange, relays_usage: bool) -> Judgement:
    stated = _finished_counts(attempts)
    one_prompt = len({len(attempt.request.body) for attempt in attempts}) == 1  # else it asked for a continuation
    if not (relays_usage and stated and one_prompt and is_whole(call, attempts, faithful=True)):
        return None
    told = counts(call)
    got = f"{told[0]} and {told[1]}" if told else "no usage"
    return expect(told in stated, f"{stated[-1][0]} prompt and {stated[-1][1]} completion tokens", got)


@rule(
    "usage.ledger",
    MUST,
    "The ledger charges a served call exactly, an abandoned one for what was generated, and a failed one nothing.",
    why="Customers pay for errors, or get text for free by hanging up.",
    source=sources.DECLARED,
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
)
def ledger(call: Exchange, *attempts: Exchange, charges: list[Charge], may_be_lost: bool) -> Judgement:
    billed = [(row["prompt_tokens"], row["completion_tokens"]) for row in charges if not row["free"]]
    got = " and ".join(f"a charge for {prompt} + {output} tokens" for prompt, output in billed) or "no charge"
    if call.reply.error:
        return expect(not billed, f"no charge for a call that failed ({call.summary()[:80]})", got)
    if (not billed and may_be_lost) or call.reply.finish_reason == "content_filter":
        return None
    stated = _finished_counts(attempts)
    if call.answered and stated:
        return expect(billed == stated[-1:], f"a charge for {stated[-1][0]} + {stated[-1][1]} tokens", got)
    most = most_billable(attempts)
    least = min(len(call.reply.token_times_s), most, 1)
    fair = least <= sum(output for _, output in billed) <= most
    return expect(fair, f"a charge for {least} to {most} output tokens", got)


@rule(
    "usage.ledger-total",
    MUST,
    "The ledger holds each served call once, apart from the last moments before a kill, and nothing else.",
    why="A retry is billed as a call of its own, or a restart loses charges that had been made long before.",
    source=sources.DECLARED,
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
)
def ledger_total(call: Exchange, *, excess: list[Charge], missing: list[str], twice: list[str]) -> Judgement:
    if excess:
        row = excess[0]
        return Broken("no more than was generated", f"{row['completion_tokens']} output tokens for {row['request_id']}")
    if missing or twice:
        return Broken("one charge for each served call", f"none for {missing[0]}" if missing else f"two for {twice[0]}")
    return HELD
