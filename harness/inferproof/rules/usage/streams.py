"""Where usage stands in a stream."""

from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict, as_list
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, is_finished_completion
from inferproof.rules.sources import spec
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_SOURCE = spec("ChatCompletionStreamOptions")


def _is_whole_stream(exchange: Exchange) -> bool:
    return exchange.request.streams and exchange.reply.streamed and is_finished_completion(exchange)


def _carries_output(chunk: dict[str, Any]) -> bool:
    """False for a filter's annotation, which may follow everything else."""
    choices = [as_dict(choice) for choice in as_list(chunk.get("choices"))]
    return any(c.get("finish_reason") or c.get("text") or any(as_dict(c.get("delta")).values()) for c in choices)


@universal_rule(
    "usage.streamed",
    MUST,
    "A finished stream reports its usage; on chat and the legacy route, when `include_usage` asks for it.",
    why="Streamed calls, which are most calls, go unmetered.",
    source=_SOURCE,
    stage=Stage.BILLING,
)
def streamed(exchange: Exchange) -> Judgement:
    usage = exchange.reply.usage
    if not (exchange.request.includes_usage and _is_whole_stream(exchange)):
        return None
    if usage is None:
        # Without its closing event the stream may have been cut, and a filter may end one at once.
        ended = exchange.reply.done and not exchange.reply.filtered
        return Broken("usage before the stream ends", "no usage") if ended else None
    return expect(not usage.in_vendor_field, "usage under `usage`", "under another field", Tolerance.VENDOR_USAGE_FIELD)


@universal_rule(
    "usage.final-chunk",
    MUST,
    "The usage of a stream comes last, in a chunk of its own with `choices: []`.",
    why="Clients look for usage in the last chunk, or in the one without choices, and miss it elsewhere.",
    source=_SOURCE,
    stage=Stage.BILLING,
    on=WITH_CHOICES,
)
def final_chunk(exchange: Exchange) -> Judgement:
    if not (exchange.request.includes_usage and _is_whole_stream(exchange)):
        return None
    chunks = exchange.reply.chunks
    position = max((at for at, chunk in enumerate(chunks) if chunk.get("usage")), default=None)
    if position is None:
        return None
    if any(map(_carries_output, chunks[position + 1 :])):
        return Broken("usage in the last chunk", f"usage in chunk {position + 1} of {len(chunks)}")
    choices = chunks[position].get("choices", "no such key")
    earlier = (as_dict(one) for chunk in chunks[:position] for one in as_list(chunk.get("choices")))
    finished = [one.get("index") for one in earlier if one.get("finish_reason")]
    restated = as_list(choices) and all(as_dict(one).get("index") in finished for one in choices)
    tolerance = Tolerance.USAGE_BESIDE_CHOICE if restated else None
    return expect(choices == [], "choices: [] beside the usage", f"choices: {shown(choices)}", tolerance)


@universal_rule(
    "usage.only-when-asked",
    SHOULD,
    "A stream has usage in one chunk at most, and only with `include_usage`.",
    why="A client that adds up what it sees counts twice, and one that did not ask fails on `choices[0]`.",
    source=_SOURCE,
    stage=Stage.BILLING,
    on=WITH_CHOICES,
)
def only_when_asked(exchange: Exchange) -> Judgement:
    request = exchange.request
    if not _is_whole_stream(exchange) or as_dict(request.json.get("stream_options")).get("continuous_usage_stats"):
        return None
    count = sum(bool(chunk.get("usage")) for chunk in exchange.reply.chunks)
    if count <= request.includes_usage:
        return HELD
    expected = "usage in one chunk" if request.includes_usage else "no usage, which was not asked for"
    return Broken(expected, f"usage in {count} of {len(exchange.reply.chunks)} chunks")
