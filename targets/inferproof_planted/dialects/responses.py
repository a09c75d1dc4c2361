"""Correct ways to differ in /responses."""

from inferproof_planted import DONE, RESPONSES, Call, Events, Json, Reply, dialect
from inferproof_planted.bodies import objects_in
from inferproof_planted.response_store import with_store


@dialect.request(on=RESPONSES)
def plain_responses(call: Call) -> Reply | None:
    """Tools, formats, truncation and stored responses are refused."""
    names = [name for name in ("tools", "text", "truncation", "previous_response_id") if name in call.body]
    return Reply.refusal(400, f"'{names[0]}' is not supported.", param=names[0]) if names else None


@dialect.request("stateless-responses", on=RESPONSES)
def stateless_responses(call: Call) -> None:
    """Nothing is stored, and previous_response_id is ignored."""
    call.body.pop("previous_response_id", None)
    call.body["store"] = False


@dialect.request(on=RESPONSES)
def long_default_instructions(call: Call) -> None:
    """A long default system prompt stands in where the request has none."""
    given = any(item.get("role") == "system" for item in objects_in(call.body, "input"))
    if call.method == "POST" and not given:
        call.body.setdefault("instructions", "Be kind and helpful. " * 40)


@dialect.stream(on=RESPONSES)
async def responses_end_with_done(events: Events, call: Call) -> Events:
    """Sequence numbers start at 5 and have gaps, and [DONE] follows the final event."""
    async for event in events:
        if isinstance(event, dict) and "sequence_number" in event:
            event["sequence_number"] = 5 + 2 * event["sequence_number"]
        yield event
    yield DONE


@dialect.chunks(on=RESPONSES)
def response_calls_without_deltas(events: list[Json], call: Call) -> None:
    """A call's arguments come only with the finished item."""
    events[:] = [event for event in events if "function_call_arguments" not in event.get("type", "")]


@dialect.request(on=RESPONSES)
def unstored_reasoning_ids_refused(call: Call) -> Reply | None:
    """A reasoning item is taken only without an id, since none is stored."""
    unknown = any(item.get("type") == "reasoning" and "id" in item for item in objects_in(call.body, "input"))
    return Reply.refusal(404, "No item with this id is stored.", param="input") if unknown else None


@dialect.around(on=RESPONSES)
async def stored_responses(call: Call) -> Reply:
    """Responses are stored, and previous_response_id continues them."""
    return await with_store(call)
