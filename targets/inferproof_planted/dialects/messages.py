"""Ways to spell Messages that servers and gateways use, and that clients read."""

from inferproof_planted import DONE, MESSAGES, Call, Events, Json, Reply, dialect
from inferproof_planted.bodies import nested_objects, of_type
from inferproof_planted.message_parts import ending_of, open_with


@dialect.chunks(on=MESSAGES)
def empty_text_block_first(events: list[Json], call: Call) -> None:
    """A stream opens with a text block that stays empty."""
    open_with(events, {"type": "text", "text": ""})


@dialect.chunks(on=MESSAGES)
def counts_only_at_the_end(events: list[Json], call: Call) -> None:
    """message_start has zero counts, and message_delta the real ones."""
    for event in of_type(events, "message_start"):
        event["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}


@dialect.json(on=MESSAGES)
def empty_message_fields_left_out(body: Json, call: Call) -> None:
    """A null stop_sequence, a cache count of 0 and a starting block's empty signature are left out."""
    usages_and_thoughts = [one for one in nested_objects(body) if "output_tokens" in one or "thinking" in one]
    for one in [ending_of(body), *usages_and_thoughts]:
        for name in ("stop_sequence", "cache_creation_input_tokens", "cache_read_input_tokens", "signature"):
            if not one.get(name):
                one.pop(name, None)


@dialect.stream(on=MESSAGES)
async def empty_first_input_fragment(events: Events, call: Call) -> Events:
    """A tool's input begins with an empty fragment."""
    async for event in events:
        yield event
        if isinstance(event, dict) and of_type(event, "tool_use"):
            delta = {"type": "input_json_delta", "partial_json": ""}
            yield {"type": "content_block_delta", "index": event["index"], "delta": delta}


@dialect.stream(on=MESSAGES)
async def pings_and_done(events: Events, call: Call) -> Events:
    """Pings come before and between the events, and chat's [DONE] after the last."""
    async for event in events:
        if isinstance(event, dict) and event.get("type") in ("message_start", "content_block_stop"):
            yield {"type": "ping"}
        yield event
    yield DONE


@dialect.request(on=MESSAGES)
def no_count_tokens(call: Call) -> Reply | None:
    """There is no /messages/count_tokens."""
    return Reply(404, raw=b"404 page not found") if call.route.endswith("/count_tokens") else None
