"""The events of a streamed message."""

from collections import defaultdict

from inferproof.api.exchange import Exchange
from inferproof.api.routes import MESSAGES
from inferproof.api.values import as_dict, as_int, as_str, parse_json
from inferproof.rules.messages.reading import documented, ending_of, events_of, of_type, type_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.scope import BAD_FRAMING
from inferproof.vocabulary import Stage

_STREAMING = documented("build-with-claude/streaming#event-types")
_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_EVENTS = ("message_start", *_BLOCK_EVENTS, "message_delta", "message_stop")
_BLOCK_OF = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "input_json_delta": "tool_use",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
BROKEN_STREAM = (
    *BAD_FRAMING,
    "messages.event-names",
    "messages.shape",
    "messages.event-order",
    "messages.block-events",
)


@universal_rule(
    "messages.event-names",
    MUST,
    "Every event has a `type`, and an `event:` line with the same name.",
    why="The official clients skip an event without a name, so the stream looks empty.",
    source=_STREAMING,
    stage=Stage.POSTPROCESS,
    explained_by=BAD_FRAMING,
    on=(MESSAGES,),
)
def event_names(exchange: Exchange) -> Judgement:
    if not events_of(exchange):
        return None
    for event in exchange.reply.events:
        kind = type_of(event.json)
        if not isinstance(event.json, dict) or event.json.get("error") or event.name == "ping":
            continue
        if not kind and (event.name or "choices" in event.json):  # a nameless one of the gateway's own is skipped
            return Broken("a Messages event, with a `type`", shown(event.json))
        if kind in _EVENTS and event.name != kind:
            got = f"`event: {event.name}`" if event.name else "no `event:` line"
            return Broken(f"`event: {kind}`", got, kind="the event's name")
    return HELD


@universal_rule(
    "messages.event-order",
    MUST,
    "A stream has one `message_start` first, then its blocks, then `message_delta`, and one `message_stop` last.",
    why="Clients raise on a second start or a missing end, and without `message_delta` have no stop reason or usage.",
    source=_STREAMING,
    stage=Stage.POSTPROCESS,
    explained_by=(*BAD_FRAMING, "messages.event-names"),
    on=(MESSAGES,),
)
def event_order(exchange: Exchange) -> Judgement:
    kinds = [kind for event in events_of(exchange) if (kind := type_of(event)) in _EVENTS]
    if not kinds:
        return None
    if kinds[0] != "message_start":
        return Broken("message_start first", kinds[0])
    if (starts := kinds.count("message_start")) > 1:
        return Broken("one message_start", f"{starts} of them")
    if "message_stop" in kinds[:-1]:
        return Broken("nothing after message_stop", shown(kinds[kinds.index("message_stop") + 1 :]))
    if not exchange.ok:
        return None
    if kinds[-1] != "message_stop":
        kind = "no message_stop" if "message_delta" in kinds else "the stream just ends"
        return Broken("message_stop last", f"the last events {shown(kinds[-3:])}", kind=kind)
    return HELD if "message_delta" in kinds else Broken("a message_delta before message_stop", shown(kinds[-3:]))


@universal_rule(
    "messages.block-events",
    MUST,
    "Blocks are numbered from 0 as they start, and each delta names a started block of its own kind.",
    why="The official client raises on an unknown index, and silently drops a delta of another kind.",
    source=_STREAMING,
    stage=Stage.POSTPROCESS,
    explained_by=BROKEN_STREAM[:-1],
    on=(MESSAGES,),
)
def block_events(exchange: Exchange) -> Judgement:
    blocks: list[str] = []
    for event in events_of(exchange):
        kind, index = type_of(event), as_int(event.get("index"))
        if kind not in _BLOCK_EVENTS or index is None:
            continue
        if kind == "content_block_start":
            if index != len(blocks):
                return Broken(f"index {len(blocks)} for the next block", shown(event))
            blocks.append(type_of(event.get("content_block")))
        elif not 0 <= index < len(blocks):
            return Broken(f"a content_block_start before {kind}", shown(event))
        elif blocks[index] in _BLOCK_OF.values():  # a server's own tools have blocks of other types
            delta = type_of(event.get("delta"))
            if (owner := _BLOCK_OF.get(delta, blocks[index])) != blocks[index]:
                return Broken(f"{delta} only in a {owner} block", f"one in block {index}, of type {blocks[index]}")
    return HELD if blocks else None


@universal_rule(
    "messages.blocks-closed",
    SHOULD,
    "Each block is stopped once, before the next starts and before `message_delta`.",
    why="Agents act on a block when it stops: they never run the tool, run it twice, or take the wrong block.",
    source=_STREAMING,
    stage=Stage.POSTPROCESS,
    explained_by=BROKEN_STREAM,
    on=(MESSAGES,),
)
def blocks_closed(exchange: Exchange) -> Judgement:
    events, current = events_of(exchange), None
    for event in events:
        kind, index = type_of(event), as_int(event.get("index"))
        if kind in ("content_block_start", "message_delta") and current is not None:
            return Broken(f"content_block_stop before {kind}", f"block {current} is still open")
        if kind == "content_block_start":
            current = index
        elif kind in _BLOCK_EVENTS and index != current:
            return Broken(f"no {kind} for a block that has stopped", shown(event))
        elif kind == "content_block_stop":
            current = None
    return HELD if exchange.ok and of_type(events, "content_block_stop") else None


@universal_rule(
    "messages.tool-input",
    MUST,
    "In a stream that ends with `tool_use`, each call's `partial_json` fragments join to a JSON object, or to nothing.",
    why="The official client raises, or runs the tool with a part of its input.",
    source=_STREAMING,
    stage=Stage.POSTPROCESS,
    explained_by=BROKEN_STREAM,
    optional=True,
    on=(MESSAGES,),
)
def tool_input(exchange: Exchange) -> Judgement:
    if as_dict(ending_of(exchange)).get("stop_reason") != "tool_use":
        return None
    inputs: dict[int | None, str] = defaultdict(str)
    for event in of_type(events_of(exchange), "content_block_delta"):
        inputs[as_int(event.get("index"))] += as_str(as_dict(event.get("delta")).get("partial_json"))
    written = list(filter(None, inputs.values()))
    for text in written:
        if not isinstance(parse_json(text), dict):
            return Broken("fragments that join to a JSON object", shown(text))
    return HELD if written else None


@universal_rule(
    "messages.stream-counts",
    SHOULD,
    "The counts in `message_delta` are running totals: output never falls, and the input is not reset to 0.",
    why="The official client overwrites the earlier counts with them, so the application meters too little.",
    source=_STREAMING,
    stage=Stage.BILLING,
    explained_by=BROKEN_STREAM,
    on=(MESSAGES,),
)
def stream_counts(exchange: Exchange) -> Judgement:
    events = events_of(exchange)
    starts, deltas = of_type(events, "message_start"), of_type(events, "message_delta")
    if not (starts and deltas):
        return None
    first = as_dict(as_dict(starts[0].get("message")).get("usage"))
    counts = {name: as_int(first.get(name)) or 0 for name in _INPUT_COUNTS}
    given, output = sum(counts.values()), 0  # message_start may hold a placeholder of 1 for the output
    for usage in (as_dict(delta.get("usage")) for delta in deltas):
        later = as_int(usage.get("output_tokens"))
        if later is not None and later < output:
            return Broken(f"output_tokens of {output} or more, as in the message_delta before", str(later))
        output = later or output
        counts |= {name: count for name in counts if (count := as_int(usage.get(name))) is not None}
    if given and not sum(counts.values()):
        return Broken(f"the {given} input tokens of message_start, or no input count", shown(deltas[-1].get("usage")))
    return HELD
