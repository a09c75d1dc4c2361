"""Divides the usual call at its first and its last token."""

import statistics
from dataclasses import dataclass

from inferproof.stages.estimate import ZERO, Estimate, median, slope
from inferproof.stages.observations import Observations
from inferproof.stages.sample import Sample

_LEAST_CHUNKS = 3
_BUFFERED_BELOW = 0.25  # of the decode time, as the span of a stream's chunks
_NOTICEABLE_MS = 2.0


@dataclass(frozen=True)
class Generation:
    """Each list has one figure for each usual call."""

    output_tokens: int
    per_token: Estimate | None  # None where the answers' lengths do not vary and no stream shows the pace
    how: str
    before_ms: list[float]  # up to the first token, seen or not; with `after_ms` in it where that is None
    before_error: Estimate  # what the uncertainty of `per_token` adds to them
    after_ms: list[float] | None  # None unless the stream shows when its last token was made
    totals_ms: list[float]  # as if each answer had `output_tokens`

    @property
    def decode(self) -> Estimate:
        return (self.per_token or ZERO) * (self.output_tokens - 1)


def divide(seen: Observations) -> Generation:
    calls = seen.usual
    tokens = statistics.median_high(call.output_tokens for call in calls)
    by_length = slope(*([(call.output_tokens, call.end_ms) for call in group] for group in (seen.one_token, calls)))
    paces = [_pace_ms(call) for call in calls]
    known = [pace for pace in paces if pace is not None]
    by_stream = median(known) if 2 * len(known) > len(calls) else None
    slower = by_length is not None and (by_stream is None or by_stream.value < by_length.low)
    live = by_stream is not None
    if by_stream and by_length and slower and by_length.value * tokens > _NOTICEABLE_MS:
        live = by_stream.value > _BUFFERED_BELOW * by_length.value
    ends_ms = [call.last_token_ms if live else call.end_ms for call in calls]

    # A stream gives the pace free of the first token's noise, but understates it when tokens are held back or hidden.
    if by_length and slower:
        per_token: Estimate | None = by_length.at_least(0)
        how, paces = "The slope of a call's time on its output length.", [None] * len(calls)
        error = (by_length - by_length.value) * (1 - tokens)
    else:
        per_token, how, error = by_stream, "The pace of the stream, from its first token to its last.", ZERO
    usual_pace = per_token.value if per_token else 0.0
    return Generation(
        tokens,
        per_token,
        how,
        before_ms=[
            end_ms - (usual_pace if pace is None else pace) * (call.output_tokens - 1)
            for call, end_ms, pace in zip(calls, ends_ms, paces, strict=True)
        ],
        before_error=error,
        after_ms=[call.end_ms - end_ms for call, end_ms in zip(calls, ends_ms, strict=True)] if live else None,
        totals_ms=[call.end_ms + usual_pace * (tokens - call.output_tokens) for call in calls],
    )


def _pace_ms(call: Sample) -> float | None:
    chunks = len(call.chunks_ms)
    if chunks < _LEAST_CHUNKS:
        return None
    shown = max(call.output_tokens - call.hidden_tokens, chunks)
    return (call.last_token_ms - call.first_ms) / (shown - shown / chunks)
