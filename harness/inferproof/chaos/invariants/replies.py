"""A reply that met a fault is whole, or the client can tell that it is not."""

from collections.abc import Sequence
from itertools import pairwise

from inferproof.api.exchange import Ending, Exchange
from inferproof.chaos.invariants.delivery import (
    Delivery,
    cut_was_hidden_from_http,
    delivery,
    finished,
    is_framed,
    looks_complete,
    text_of,
)
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_TOLD = "an error event or a broken connection"


def _passes_a_cut_for_whole(call: Exchange, attempts: Sequence[Exchange], faithful: bool) -> bool:
    if not looks_complete(call):
        return False
    if not attempts:
        return call.reply.finish_reason is None and not call.reply.done
    how = delivery(text_of(call), attempts)
    return how is Delivery.PART if faithful else not any(map(finished, attempts)) and how is not Delivery.UNRELATED


def _only_relayed(call: Exchange, attempts: Sequence[Exchange]) -> bool:
    """A proxy that does not read the stream could not have known, and this one added no sign of an end."""
    added_nothing = call.reply.streamed and call.reply.finish_reason is None and not call.reply.done
    return added_nothing and bool(attempts) and cut_was_hidden_from_http(attempts[-1]) and not attempts[-1].reply.error


def _cut_beyond_its_reach(call: Exchange, attempts: Sequence[Exchange]) -> bool:
    """The cut lay between the server and the client, where only chunked framing could have shown it."""
    upstream_was_well = not attempts or finished(attempts[-1]) or attempts[-1].ending is Ending.LEFT
    return upstream_was_well and not (is_framed(call) or call.reply.finish_reason or call.reply.done)


def _ending(call: Exchange) -> str:
    reply = call.reply
    last_event = "[DONE]" if any(event.is_done for event in reply.events) else "the closing event"
    signs = [f"finish_reason {reply.finish_reason!r}"] * bool(reply.finish_reason) + [last_event] * reply.done
    return f"HTTP {call.status}, {shown(text_of(call), 60)}, and then {' and '.join(signs) or 'a clean close'}"


@rule(
    "streaming.cut-shows",
    MUST,
    "A reply that was cut never looks complete.",
    why="The official client raises nothing, so the application takes half an answer for the whole.",
    source=sources.sdk("_streaming.py#L97"),
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def cut_shows(call: Exchange, *attempts: Exchange, faithful: bool) -> Judgement:
    if not _passes_a_cut_for_whole(call, attempts, faithful):
        return None if looks_complete(call) else HELD
    if _cut_beyond_its_reach(call, attempts):
        return Broken(_TOLD, f"{_ending(call)}, as the stream is not chunked", Tolerance.UNFRAMED_STREAM)
    return None if _only_relayed(call, attempts) else Broken(_TOLD, _ending(call))


@rule(
    "streaming.early-end-shows",
    SHOULD,
    "A stream that the upstream ended before its finish, with no fault in HTTP, is passed on as a failure.",
    why="The client is misled, though no more than by the upstream. Only a proxy that reads the events can tell.",
    source=sources.sdk("_streaming.py#L97"),
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def early_end_shows(call: Exchange, *attempts: Exchange, faithful: bool) -> Judgement:
    if not attempts or not cut_was_hidden_from_http(attempts[-1]):
        return None
    if not (_passes_a_cut_for_whole(call, attempts, faithful) and _only_relayed(call, attempts)):
        return None if looks_complete(call) else HELD
    if attempts[-1].header("transfer-encoding"):
        return Broken(_TOLD, _ending(call))
    return Broken(_TOLD, f"{_ending(call)}. The gateway speaks HTTP/1.0 upstream, which hides cuts")


@rule(
    "streaming.one-attempt",
    MUST,
    "A reply holds the text of one attempt: a retry never repeats or splices text.",
    why="The user reads the start of the answer twice, and JSON or a tool call no longer parses.",
    source=sources.sdk("lib/streaming/_deltas.py#L34"),
    stage=Stage.BALANCER,
    repeat=Repeat.NOTHING,
)
def one_attempt(call: Exchange, *attempts: Exchange, faithful: bool) -> Judgement:
    if not faithful or not text_of(call) or not attempts:
        return None
    if delivery(text_of(call), attempts) is Delivery.SPLICED:
        texts = " or ".join(shown(text_of(attempt), 80) for attempt in attempts[:3])
        return Broken(f"the text of one of {len(attempts)} attempts: {texts}", shown(text_of(call)))
    return HELD if len(attempts) > 1 or not looks_complete(call) else None


@rule(
    "streaming.text-intact",
    MUST,
    "The text arrives as it was generated, however the network splits or delays it.",
    why="Words go missing from the middle of an answer that ends normally.",
    source=sources.SSE,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def text_intact(call: Exchange, *attempts: Exchange, faithful: bool) -> Judgement:
    how = delivery(text_of(call), attempts)
    if not faithful or not looks_complete(call) or how not in (Delivery.WHOLE, Delivery.ALTERED):
        return None
    return expect(how is Delivery.WHOLE, shown(text_of([*filter(finished, attempts)][-1])), shown(text_of(call)))


@rule(
    "streaming.keep-alive",
    SHOULD,
    "While the upstream keeps a stream alive through a long prefill, the client hears from the gateway too.",
    why="Load balancers and clients close a connection that stays silent, and the call is paid for and lost.",
    source=sources.SSE,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
)
def keep_alive(call: Exchange, *attempts: Exchange, stall_s: float) -> Judgement:
    if not call.request.streams or not call.answered or not any(one.reply.stream.comments for one in attempts):
        return None
    heard_s = [call.sent_s or 0.0, *(at_s for at_s, _ in call.reads)]
    silence_s = max(later - earlier for earlier, later in pairwise(heard_s))
    return expect(silence_s < 0.97 * stall_s, f"a comment line within {stall_s:g} s", f"{silence_s:.1f} s of silence")
