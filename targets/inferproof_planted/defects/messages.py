"""Defects in what /messages sends back."""

import orjson

from inferproof_planted import MESSAGES, Call, Events, Json, defect
from inferproof_planted.bodies import drop_type, of_type
from inferproof_planted.message_parts import ending_of, open_with

_THINKING = {"type": "thinking", "thinking": ""}
_THOUGHT = {"type": "thinking_delta", "thinking": "I had better answer."}


@defect.whole("messages.shape", on=MESSAGES)
def tool_input_as_string(body: Json, call: Call) -> None:
    """A tool_use block's input is a string of JSON."""
    for block in of_type(body, "tool_use"):
        block["input"] = orjson.dumps(block["input"]).decode()


@defect.chunk("messages.shape", on=MESSAGES)
def message_delta_without_usage(event: Json, call: Call) -> None:
    """message_delta has no usage."""
    event.pop("usage", None)


@defect.whole("messages.shape", on=MESSAGES)
def text_block_named_output_text(body: Json, call: Call) -> None:
    """A text block has the type that it has on /responses."""
    for block in of_type(body, "text"):
        block["type"] = "output_text"


@defect.json("messages.typed-fields", on=MESSAGES)
def tool_use_id_with_a_colon(body: Json, call: Call) -> None:
    """A call's id is the model's own, as in functions.get_weather:0."""
    for block in of_type(body, "tool_use"):
        block["id"] = f"functions.{block['name']}:{block['id']}"


@defect.chunks("messages.typed-fields", on=MESSAGES)
def streamed_thinking_unsigned(events: list[Json], call: Call) -> None:
    """A streamed thinking block never gets a signature."""
    open_with(events, _THINKING, _THOUGHT)


@defect.stream("messages.event-names", on=MESSAGES)
async def message_events_unnamed(events: Events, call: Call) -> Events:
    """Events have no `event:` line."""
    async for event in events:
        yield b"data: %s\n\n" % orjson.dumps(event) if isinstance(event, dict) else event


@defect.chunks("messages.event-order", on=MESSAGES)
def message_started_twice(events: list[Json], call: Call) -> None:
    """message_start is sent twice."""
    events[:0] = events[:1]


@defect.chunks("messages.event-order", on=MESSAGES)
def no_message_stop(events: list[Json], call: Call) -> None:
    """A stream ends without message_stop."""
    drop_type(events, "message_stop")


@defect.chunk("messages.block-events", on=MESSAGES)
def first_block_numbered_one(event: Json, call: Call) -> None:
    """Blocks are numbered from 1."""
    if "index" in event:
        event["index"] += 1


@defect.chunks("messages.block-events", on=MESSAGES)
def thinking_in_a_text_block(events: list[Json], call: Call) -> None:
    """A thinking_delta goes to a block that was started as text."""
    open_with(events, {"type": "text", "text": ""}, _THOUGHT)


@defect.chunks("messages.blocks-closed", on=MESSAGES)
def blocks_stopped_at_the_end(events: list[Json], call: Call) -> None:
    """All blocks stay open until the last one is written."""
    stops = of_type(events, "content_block_stop")
    drop_type(events, "content_block_stop")
    events[-2:-2] = stops


@defect.chunks("messages.tool-input", on=MESSAGES)
def first_input_fragment_lost(events: list[Json], call: Call) -> None:
    """The first fragment of a tool's input is lost."""
    for delta in of_type(events, "input_json_delta")[:1]:
        delta["partial_json"] = ""


@defect.chunk("messages.stream-counts", on=MESSAGES)
def input_count_reset(event: Json, call: Call) -> None:
    """message_delta sets the input counts back to 0."""
    if event.get("type") == "message_delta":
        event["usage"] |= {"input_tokens": 0, "cache_read_input_tokens": 0}


@defect.json("messages.stop-reason", on=MESSAGES)
def chats_finish_as_stop_reason(body: Json, call: Call) -> None:
    """A cut reply has the stop_reason `length`."""
    if ending_of(body).get("stop_reason") == "max_tokens":
        ending_of(body)["stop_reason"] = "length"


@defect.chunk("messages.stop-reason", on=MESSAGES)
def null_stop_reason_after_a_call(event: Json, call: Call) -> None:
    """A stream that calls a tool ends with a null stop_reason."""
    if ending_of(event).get("stop_reason") == "tool_use":
        ending_of(event)["stop_reason"] = None


@defect.json("messages.stop-sequence", on=MESSAGES)
def stop_sequence_left_null(body: Json, call: Call) -> None:
    """The sequence that ended a reply is not named."""
    ending_of(body)["stop_sequence"] = None


@defect.chunk("messages.stop-named", on=MESSAGES)
def streamed_stop_is_end_turn(event: Json, call: Call) -> None:
    """A stream that a stop sequence ended says end_turn."""
    if ending_of(event).get("stop_sequence"):
        ending_of(event).update(stop_reason="end_turn", stop_sequence=None)


@defect.chunks("messages.official-client", on=MESSAGES)
def signature_in_pieces(events: list[Json], call: Call) -> None:
    """A signature comes in two deltas, of which clients keep the last."""
    open_with(
        events, _THINKING, _THOUGHT, *({"type": "signature_delta", "signature": half} for half in ("c2ln", "bg=="))
    )


@defect.chunks("messages.thinking-switch", on=MESSAGES)
def thinking_cannot_be_turned_off(events: list[Json], call: Call) -> None:
    """Every stream opens with a thinking block."""
    open_with(events, _THINKING, _THOUGHT)


@defect.stream("messages.stream-error", on=MESSAGES)
async def stream_error_unnamed(events: Events, call: Call) -> Events:
    """A stream that calls a tool fails with chat's error, which has no event name."""
    async for event in events:
        if isinstance(event, dict) and of_type(event, "tool_use"):
            yield {"error": {"type": "api_error", "message": "The tool parser failed."}}
            return
        yield event


@defect.json("messages.cache-counts", on=MESSAGES)
def cached_tokens_counted_twice(body: Json, call: Call) -> None:
    """input_tokens includes the tokens that were read from the cache."""
    if usage := body.get("message", body).get("usage"):
        usage["input_tokens"] += usage["cache_read_input_tokens"]
