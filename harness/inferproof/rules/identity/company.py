"""A call gets the same reply among others as alone."""

from collections.abc import Sequence
from enum import StrEnum

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.refusal import INCIDENTAL
from inferproof.rules import sources
from inferproof.rules.cross_talk import no_cross_talk
from inferproof.rules.identity.samples import COUNT_SLACK, OPENING_CHARACTERS, Sample, distance
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, Repeat, rule, shown
from inferproof.vocabulary import Stage

CHARACTERS = 100  # of two answers that are compared
_GROSS_NATS = 1.0  # ten times what batches and caches do
_SHED = (408, 409, 413, 429, 502, 503, 504, 529)  # a server may turn away what it has no room for
_BUSY = ("overload", "capacity", "rate limit", "rate_limit", "too many", "concurren")


class Symptom(StrEnum):
    """The plainest evidence first."""

    LEAK = "another call's text"
    FAILURE = "a failure"
    PROMPT_COUNT = "another prompt count"
    LENGTH = "another length at max_tokens"
    PARTS = "choices or log probabilities missing or added"
    LOGPROBS = "other log probabilities"
    OPENING = "another answer"
    TEXT = "an answer that goes on differently"


WORDS = {Symptom.OPENING: OPENING_CHARACTERS, Symptom.TEXT: CHARACTERS}  # a near tie can cause these


def failed(exchange: Exchange) -> bool:
    if exchange.ok or exchange.ending in (Ending.LEFT, Ending.NO_CONNECTION) or exchange.status in _SHED:
        return False
    words = exchange.reply.error.words if exchange.reply.error else ""
    return exchange.refusal not in INCIDENTAL and not any(sign in words for sign in _BUSY)


def comparable(exchange: Exchange) -> bool:
    return exchange.answered and exchange.reply.finish_reason != "content_filter"


def differences(one: Exchange, alone: Exchange) -> dict[Symptom, tuple[str, str]]:
    """For two calls with one request: what the second shows, and what the first shows instead."""
    found = {}
    if isinstance(leak := no_cross_talk.judge(one), Broken):
        found[Symptom.LEAK] = leak.expected, leak.got
    if failed(one) and alone.answered:
        found[Symptom.FAILURE] = "an answer", one.summary()
    if not (comparable(one) and comparable(alone)):
        return found
    if (mine := one.reply.usage) and (theirs := alone.reply.usage):
        gap = (mine.prompt - theirs.prompt) if mine.prompt and theirs.prompt else 0
        # A count that leaves out the cached part is another rule's finding.
        if min(abs(gap), abs(gap + (mine.cached or 0) - (theirs.cached or 0))) > COUNT_SLACK:
            found[Symptom.PROMPT_COUNT] = f"{theirs.prompt} prompt tokens", f"{mine.prompt}"
        capped = all(choice.finish_reason == "length" for call in (one, alone) for choice in call.reply.choices)
        if capped and mine.completion and theirs.completion and mine.completion != theirs.completion:
            found[Symptom.LENGTH] = f"{theirs.completion} completion tokens", f"{mine.completion}"
    if _parts(one) != _parts(alone):
        found[Symptom.PARTS] = _parts(alone), _parts(one)
    if one.request.prompt.temperature != 0:
        return found
    if (nats := distance(Sample.of(one), Sample.of(alone)) or 0) > _GROSS_NATS:
        found[Symptom.LOGPROBS] = "the same log probabilities", f"some that are {nats:.1f} nats away"
    for symptom, characters in WORDS.items():
        if _said(one, characters) != _said(alone, characters):
            found[symptom] = shown(_said(alone, CHARACTERS)), shown(_said(one, CHARACTERS))
    return found


def _parts(exchange: Exchange) -> str:
    choices = exchange.reply.choices
    return f"{len(choices)} choice(s), {'with' if any(one.logprobs for one in choices) else 'no'} log probabilities"


def _said(exchange: Exchange, characters: int) -> str:
    choice = exchange.reply.choices[0]
    calls = "".join(f"{call.name}({call.arguments})" for call in choice.tool_calls)
    answer = (choice.text + choice.refusal + calls).strip()[:characters]
    return f"{answer} (after reasoning)" if choice.reasoning.strip() else answer


def shows(symptom: Symptom, one: Exchange, controls: Sequence[Exchange]) -> bool:
    """It differs in this way from every call alone, and those agree with each other."""
    if not all(symptom in differences(one, control) for control in controls):
        return False
    return symptom is Symptom.LEAK or not any(symptom in differences(other, controls[0]) for other in controls[1:])


@rule(
    "identity.same-in-company",
    MUST,
    "A call gets the reply that it gets alone, within the endpoint's noise, whatever is sent before or beside it.",
    why="Other users' calls garble, cut or replace an answer, and the fault cannot be reproduced alone.",
    source=sources.ACCEPTED,
    stage=Stage.DECODE,
    repeat=Repeat.NOTHING,
    optional=True,
)
def same_in_company(
    *exchanges: Exchange, waits_ms: list[int | None], subject: int, symptom: str | None = None
) -> Judgement:
    """The calls of a session, then the one at `subject` alone. `symptom` is what the check saw recur."""
    one, controls = exchanges[subject], exchanges[len(waits_ms) :]
    if symptom is None:
        return HELD if comparable(one) and comparable(controls[0]) else None
    if not shows(Symptom(symptom), one, controls):
        return None
    expected, got = differences(one, controls[0])[Symptom(symptom)]
    if len(waits_ms) == 1:
        return Broken(f"{expected}, as when the call is sent again", f"{got}, the first time", kind=symptom)
    timing = "; ".join(_start(at, wait_ms, exchanges[at]) for at, wait_ms in enumerate(waits_ms))
    return Broken(
        f"{expected}, as when call {subject + 1} is sent alone",
        f"{got}. It needs company, which `inferproof replay` sends with this timing: {timing}",
        kind=symptom,
    )


def _start(at: int, wait_ms: int | None, exchange: Exchange) -> str:
    when = f"once call {at} has ended" if wait_ms is None else f"{wait_ms} ms after call {at} began"
    left = ", cancelled in mid-stream" if exchange.request.leave_after_events else ""
    return f"call {at + 1} {when if at else 'first'}{left}"
