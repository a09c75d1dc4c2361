"""How the text that a client got relates to what the upstream generated."""

from collections.abc import Sequence
from enum import Enum, auto

from inferproof.api.exchange import Ending, Exchange

_TELLING_LENGTH = 8  # characters that two unrelated texts seldom share at their start or end
_FAILED_FINISHES = ("error", "abort", "content_filter")


class Delivery(Enum):
    WHOLE = auto()
    PART = auto()  # the start of a reply, perhaps with words of the gateway's own after it
    SPLICED = auto()  # text from more than one attempt
    ALTERED = auto()  # a finished reply with pieces lost or changed
    UNRELATED = auto()  # from somewhere that we cannot see, such as a fallback


def text_of(exchange: Exchange) -> str:
    return exchange.reply.choices[0].generated if exchange.reply.choices else ""


def squeezed(text: str) -> str:
    return "".join(text.split())


def finished(attempt: Exchange) -> bool:
    return attempt.accepted and attempt.reply.error is None and attempt.reply.finish_reason is not None


def looks_complete(call: Exchange) -> bool:
    """The official client would raise nothing, and no finish_reason would tell of a failure."""
    reply = call.reply
    if not call.ok or reply.finish_reason in _FAILED_FINISHES:
        return False
    if not reply.streamed:
        return bool(reply.choices)
    return all(event.json is not None or event.is_done or event.data is None for event in reply.events)


def delivery(text: str, attempts: Sequence[Exchange]) -> Delivery:
    got, generated = squeezed(text), [squeezed(text_of(attempt)) for attempt in attempts]
    if any(got == whole and finished(attempt) for whole, attempt in zip(generated, attempts, strict=True)):
        return Delivery.WHOLE
    if not got or any(whole.startswith(got) for whole in generated):
        return Delivery.PART
    if len({len(attempt.request.prompt.turns) for attempt in attempts}) > 1:
        return Delivery.UNRELATED  # the gateway asked the model to continue, and the result is the model's
    begun = [n for n, whole in enumerate(generated) if whole and got.startswith(whole[:_TELLING_LENGTH])]
    for later in generated[begun[0] + 1 :] if begun else []:
        again = len(later) >= _TELLING_LENGTH and got.find(later[:_TELLING_LENGTH], 1) > 0
        if again or (later and got.endswith(later[-_TELLING_LENGTH:]) and not _is_within(got, later)):
            return Delivery.SPLICED
    wholes = [whole for whole, attempt in zip(generated, attempts, strict=True) if finished(attempt) and whole]
    if any(_is_within(got, whole) or got.endswith(whole[-_TELLING_LENGTH:]) for whole in wholes):
        return Delivery.ALTERED
    return Delivery.PART if begun else Delivery.UNRELATED


def _is_within(text: str, whole: str) -> bool:
    remaining = iter(whole)
    return all(character in remaining for character in text if character != "\ufffd")


def is_whole(call: Exchange, attempts: Sequence[Exchange], *, faithful: bool) -> bool:
    """`faithful` says that without a fault this gateway passes text on unchanged, so texts can be compared."""
    if not looks_complete(call):
        return False
    if not attempts:
        return call.reply.finish_reason is not None or call.reply.done
    if faithful:
        return delivery(text_of(call), attempts) in (Delivery.WHOLE, Delivery.UNRELATED)
    return any(map(finished, attempts))


def is_framed(exchange: Exchange) -> bool:
    return bool(exchange.header("transfer-encoding") or exchange.header("content-length"))


def cut_was_hidden_from_http(attempt: Exchange) -> bool:
    """The reply ended in good order, or had no framing that could have shown the cut."""
    ended_early = attempt.ending is Ending.COMPLETE and not finished(attempt)
    return attempt.accepted and (ended_early or not is_framed(attempt))
