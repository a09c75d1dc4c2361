"""What is kept of a call: its times, its tokens and how it ended."""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.reply import Reply
from inferproof.api.values import as_list, byte_length
from inferproof.wire.failure import Cause, failure_cause, failure_stage
from inferproof.wire.timing import stage_times

_PIECE = re.compile(r"[A-Za-z]{1,10}|\d{1,3}|[^\sA-Za-z\d]")  # roughly one token
_END_MARKERS = 2  # tokens that a model may bill for saying nothing
_FASTEST_TOKEN_S = 0.001
_BURST_SHARE = 0.1  # of the wait for the first token


class Outcome(NamedTuple):
    """Plain values only, since workers send these to the master."""

    kind: int  # which of the scenario's calls
    started_s: float  # in an open loop: when it was due
    ended_s: float
    status: int | None = None
    cause: str | None = None  # a wire.failure.Cause, where it failed
    stage: str | None = None
    example: str = ""
    unfinished: bool = False
    ttft_s: float | None = None
    decode_s: float = 0.0  # from the first token to the last
    itl_s: float | None = None
    steady_itl_s: float | None = None
    stall_s: float | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    chunks: int = 0
    reply_bytes: int = 0
    estimated: bool = False
    stage_ms: dict[str, float] = {}
    request_id: str | None = None
    judged: bool = False
    broken: list[str] = []  # rule ids
    cap: int = 0
    empty: bool = False  # it succeeded with no text, and no sign of reasoning
    buffered: bool = False  # the stream came all at once, so it shows no pace
    cancelled: bool = False  # the scenario had the client hang up
    scaled_line: int | None = None  # where it was scaled down to fit the window: its row's line, or 0
    states_cache: bool = False
    continues: bool = False  # its session's previous prompt is the start of its own
    marks: list[int] = []  # this and the next two are from load.prefixes
    prompt_size: int = 0
    size: int = 0

    @property
    def ok(self) -> bool:
        return self.cause is None and not (self.unfinished or self.cancelled)

    def latencies_ms(self) -> dict[str, float]:
        seconds = {
            "ttft_ms": self.ttft_s,
            "itl_ms": self.itl_s,
            "steady_itl_ms": self.steady_itl_s,
            "stall_ms": self.stall_s,
            "e2e_ms": self.ended_s - self.started_s,
        }
        return {name: value * 1000 for name, value in seconds.items() if value is not None}


def outcome_of(
    exchange: Exchange, kind: int, origin_s: float, *, states_finish: bool, count: Callable[[str], int] | None = None
) -> Outcome:
    """`count` is the profile's tokenizer, for replies without usage."""
    reply = exchange.reply
    usage, times = reply.usage, reply.token_times_s
    cause, stage = _failure(exchange, states_finish)
    counted = max(usage.completion or 0, 0) if usage else 0
    output = counted or _estimated_output(exchange, count)
    streamed = _streamed_tokens(reply, output)
    decode_s = times[-1] - times[0] if times else 0.0
    buffered = streamed > 1 and _came_at_once(times, streamed)
    paced = len(times) > 1 and streamed > 1 and not buffered
    prompt = max(usage.prompt or 0, 0) if usage else 0
    if not prompt and (output or cause is None):
        prompt = len(_PIECE.findall(str(exchange.request.prompt.text or exchange.request.json)))
    started_s, left = exchange.started_s - origin_s, exchange.ending is Ending.LEFT and cause is None
    cancelled = left and exchange.accepted and exchange.request.leave_after_events is not None
    return Outcome(
        kind=kind,
        started_s=started_s,
        ended_s=started_s + exchange.ended_s,
        status=exchange.status,
        cause=cause and cause.value,
        stage=stage,
        example=_example(exchange, cause) if cause else "",
        unfinished=left and not cancelled,
        ttft_s=times[0] if times else None,
        decode_s=decode_s,
        itl_s=decode_s / (streamed - 1) if paced else None,
        steady_itl_s=_steady_itl_s(exchange, streamed) if paced and _opens_with_several(times, streamed) else None,
        stall_s=max(map(operator.sub, times[1:], times)) if paced else None,
        input_tokens=prompt,
        cached_tokens=min(max(usage.cached or 0, 0), prompt) if usage else 0,
        output_tokens=output,
        chunks=len(times),
        reply_bytes=sum([len(data) for _, data in exchange.reads]),
        estimated=not counted and output > 0,
        stage_ms={} if cause else stage_times(exchange),
        request_id=(name := exchange.request_id) and name[:200],
        cap=exchange.request.cap or 0,
        empty=cause is None and _is_empty(exchange),
        buffered=buffered,
        cancelled=cancelled,
        states_cache=usage is not None and usage.cached is not None,
    )


def _streamed_tokens(reply: Reply, output: int) -> int:
    """Reasoning that is billed and not shown took no part of the stream's time, whether the usage names it or not."""
    chunks, stated = len(reply.token_times_s), (reply.usage and reply.usage.reasoning) or 0
    if stated and not any(choice.reasoning for choice in reply.choices):
        return max(output - stated, chunks)
    if output <= 2 * chunks:
        return output
    text = "".join(choice.generated for choice in reply.choices)
    pieces = max(len(_PIECE.findall(text)), chunks)
    most = 2 * max(pieces, byte_length(text) - len(text), len(text) // 6)
    return output if output <= most else pieces


def _came_at_once(times: list[float], tokens: int) -> bool:
    """A wait long enough to write the reply, then all of it faster than a model writes."""
    if not times:
        return False
    decode_s, least_s = times[-1] - times[0], _FASTEST_TOKEN_S * (tokens - 1)
    return len(times) == 1 or (times[0] > least_s and decode_s < min(least_s, _BURST_SHARE * times[0]))


def _opens_with_several(times: list[float], tokens: int) -> bool:
    """Its chunks hold several tokens, or a proxy passes them on in blocks."""
    in_first_read = bisect_right(times, times[0])
    return tokens > 1.25 * len(times) or len(times) / 5 < in_first_read < len(times)


def _is_empty(exchange: Exchange) -> bool:
    reply = exchange.reply
    if reply.token_times_s or not exchange.request.generates or exchange.ending is not Ending.COMPLETE:
        return False
    return not any(choice.generated for choice in reply.choices) and not (reply.usage and reply.usage.reasoning)


def _failure(exchange: Exchange, states_finish: bool) -> tuple[Cause | None, str | None]:
    reply = exchange.reply
    if cause := failure_cause(exchange):
        return cause, failure_stage(exchange)
    if exchange.ending is Ending.LEFT:
        return None, None
    if not exchange.request.generates:
        has_vectors = isinstance(reply.json, dict) and as_list(reply.json.get("data"))
        return (None, None) if has_vectors else (Cause.MALFORMED, "unknown")
    # [DONE] alone proves nothing from a server that gives finish reasons: a gateway adds it when its upstream dies.
    if reply.finish_reason in ("error", "abort") or (reply.streamed and states_finish and not reply.finish_reason):
        return Cause.CUT_SHORT, "decode" if reply.token_times_s else "router+prefill"
    # A reply that reached its cap may have been all thinking, and one that was filtered says why it has no text.
    billed = (reply.usage and reply.usage.completion) or 0
    if billed > _END_MARKERS and reply.finish_reason not in ("length", "content_filter") and _is_empty(exchange):
        return Cause.EMPTY, "postprocess+billing"
    return None, None


def _example(exchange: Exchange, cause: Cause) -> str:
    reply = exchange.reply
    if cause is Cause.EMPTY and reply.usage:
        return f"HTTP {exchange.status}, billed for {reply.usage.completion} output tokens, with no text"
    if not reply.streamed or reply.error:
        return exchange.summary()
    ending = f"ended with finish_reason {reply.finish_reason or 'missing'}"[:80]
    return f"HTTP {exchange.status}: after {len(reply.token_times_s)} chunks, {exchange.problem or ending}"


def _estimated_output(exchange: Exchange, count: Callable[[str], int] | None) -> int:
    reply, cap = exchange.reply, exchange.request.cap
    text, chunks = "".join(choice.generated for choice in reply.choices), len(reply.token_times_s)
    pieces = count(text) if count else len(_PIECE.findall(text))
    # A chunk is one token where the chunks are about as many as the words. It is never less.
    one_each = not count and pieces <= 1.3 * chunks
    estimate = chunks if one_each else max(pieces, chunks)
    if (
        reply.finish_reason == "length"
        and cap
        and len(reply.choices) == 1
        and cap <= estimate * (1.2 if one_each else 1.9)
    ):
        return max(cap, chunks)
    return estimate


def _steady_itl_s(exchange: Exchange, tokens: int) -> float:
    """The first chunk's tokens, found from its share of the text, took no part of the time after it."""
    reply, times = exchange.reply, exchange.reply.token_times_s
    opening = replace(exchange, reads=tuple(read for read in exchange.reads if read[0] <= times[0])).reply
    first, whole = (len(_PIECE.findall("".join(one.generated for one in part.choices))) for part in (opening, reply))
    in_first = min(max(1, round(tokens * first / max(whole, 1))), tokens - 1)
    return (times[-1] - times[0]) / (tokens - in_first)
