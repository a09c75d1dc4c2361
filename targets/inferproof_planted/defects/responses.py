"""Defects in what /responses sends back."""

from inferproof_planted import RESPONSES, Call, Events, Json, defect
from inferproof_planted.bodies import drop_type


def _response(body: Json) -> Json:
    """The response object in a whole reply or an event; an empty one for other events."""
    response: Json = body if body.get("object") == "response" else body.get("response", {})
    return response


@defect.json("responses.shape", on=RESPONSES)
def response_created_misnamed(body: Json, call: Call) -> None:
    """A response has `created`, as in chat, and no `created_at`."""
    _response(body)["created"] = _response(body).pop("created_at", None)


@defect.json("responses.shape", on=RESPONSES)
def response_call_without_call_id(body: Json, call: Call) -> None:
    """A function_call item has no call_id."""
    for item in _response(body).get("output", []):
        item.pop("call_id", None)


@defect.json("responses.status-details", on=RESPONSES)
def incomplete_without_reason(body: Json, call: Call) -> None:
    """An incomplete response does not say why."""
    _response(body)["incomplete_details"] = None


@defect.chunk("stop.finish-at-cap", on=RESPONSES)
def cut_response_stream_completed(event: Json, call: Call) -> None:
    """A stream that the cap cut is completed."""
    if event.get("type") == "response.incomplete":
        event["type"] = "response.completed"
        event["response"] |= {"status": "completed", "incomplete_details": None}


@defect.whole("stop.length-is-true", on=RESPONSES)
def capped_response_always_incomplete(body: Json, call: Call) -> None:
    """A response with max_output_tokens is incomplete even when it ended by itself."""
    if call.cap:
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


@defect.json("usage.adds-up", on=RESPONSES)
def response_usage_with_chat_names(body: Json, call: Call) -> None:
    """Usage has prompt_tokens and completion_tokens."""
    if usage := _response(body).get("usage"):
        usage["prompt_tokens"], usage["completion_tokens"] = usage.pop("input_tokens"), usage.pop("output_tokens")


@defect.json("usage.routes-agree", on=RESPONSES)
def response_input_counted_twice(body: Json, call: Call) -> None:
    """Input tokens are counted twice."""
    if usage := _response(body).get("usage"):
        usage["total_tokens"] += usage["input_tokens"]
        usage["input_tokens"] *= 2


@defect.chunk("usage.streamed", on=RESPONSES)
def response_stream_lacks_usage(event: Json, call: Call) -> None:
    """A streamed response has no usage."""
    _response(event)["usage"] = None


@defect.chunk("responses.event-numbers", on=RESPONSES)
def deltas_numbered_zero(event: Json, call: Call) -> None:
    """Every delta has the sequence number 0."""
    if "delta" in event:
        event["sequence_number"] = 0


@defect.chunks("responses.event-order", on=RESPONSES)
def no_response_created(events: list[Json], call: Call) -> None:
    """A stream does not begin with response.created."""
    drop_type(events, "response.created")


@defect.chunks("responses.event-order", on=RESPONSES)
def no_content_part_added(events: list[Json], call: Call) -> None:
    """Text deltas come without response.content_part.added."""
    drop_type(events, "response.content_part.added")


@defect.chunk("responses.event-order", on=RESPONSES)
def argument_deltas_name_first_item(event: Json, call: Call) -> None:
    """The deltas of every call have the output index 0."""
    if event.get("type") == "response.function_call_arguments.delta":
        event["output_index"] = 0


@defect.stream("responses.stream-end", on=RESPONSES)
async def cut_response_has_no_end(events: Events, call: Call) -> Events:
    """A stream that the cap cut just closes."""
    async for event in events:
        if not (isinstance(event, dict) and event.get("type") == "response.incomplete"):
            yield event


@defect.chunk("responses.end-names-status", on=RESPONSES)
def incomplete_sent_as_completed(event: Json, call: Call) -> None:
    """An incomplete response comes in response.completed."""
    if event.get("type") == "response.incomplete":
        event["type"] = "response.completed"


@defect.chunks("responses.deltas-add-up", on=RESPONSES)
def no_output_text_done(events: list[Json], call: Call) -> None:
    """There is no response.output_text.done."""
    drop_type(events, "response.output_text.done")


@defect.chunk("responses.deltas-add-up", on=RESPONSES)
def final_response_has_no_output(event: Json, call: Call) -> None:
    """The final event's response has an empty output."""
    _response(event)["output"] = []


@defect.chunk("responses.deltas-add-up", on=RESPONSES)
def first_argument_delta_lost(event: Json, call: Call) -> None:
    """The first delta of a call's arguments is empty."""
    if event.get("type") == "response.function_call_arguments.delta" and not call.notes:
        event["delta"], call.notes["lost"] = "", True


@defect.chunk("responses.official-client", on=RESPONSES)
def added_message_has_null_content(event: Json, call: Call) -> None:
    """A new message item has null for its content."""
    if event.get("type") == "response.output_item.added" and event["item"]["type"] == "message":
        event["item"]["content"] = None


@defect.whole("responses.cut-item", on=RESPONSES)
def cut_item_called_completed(body: Json, call: Call) -> None:
    """An item is `completed` even where the cap cut it."""
    for item in body.get("output") or []:
        item["status"] = "completed"


@defect.json("responses.typed-fields", on=RESPONSES)
def response_usage_without_details(body: Json, call: Call) -> None:
    """Usage has no input_tokens_details."""
    (_response(body).get("usage") or {}).pop("input_tokens_details", None)


@defect.chunk("responses.typed-fields", on=RESPONSES)
def added_part_without_annotations(event: Json, call: Call) -> None:
    """A streamed part has no annotations."""
    event.get("part", {}).pop("annotations", None)


@defect.chunk("responses.item-course", on=RESPONSES)
def call_id_made_anew_at_the_end(event: Json, call: Call) -> None:
    """The final response gives each call another call_id than its events did."""
    for item in _response(event).get("output", []):
        if "call_id" in item:
            item["call_id"] += "x"


@defect.chunks("responses.item-course", on=RESPONSES)
def no_content_part_done(events: list[Json], call: Call) -> None:
    """There is no response.content_part.done."""
    drop_type(events, "response.content_part.done")


@defect.chunk("responses.deltas-add-up", on=RESPONSES)
def added_call_has_arguments(event: Json, call: Call) -> None:
    """A new call comes with `{}`, to which its deltas are then added."""
    if event.get("type") == "response.output_item.added" and "arguments" in event["item"]:
        event["item"]["arguments"] = "{}"


@defect.json("tools.cut-call", on=RESPONSES)
def cut_response_call_completed(body: Json, call: Call) -> None:
    """A response with a call is completed, even when the cap cut the call."""
    if any("call_id" in item for item in _response(body).get("output", [])):
        _response(body).update(status="completed", incomplete_details=None)
        body.update({"type": "response.completed"} if "type" in body else {})


@defect.json("responses.cut-item", on=RESPONSES)
def cut_call_item_called_completed(body: Json, call: Call) -> None:
    """A call is `completed` even where the cap cut its arguments."""
    for item in _response(body).get("output", []):
        if "call_id" in item:
            item["status"] = "completed"


@defect.chunks("responses.stream-end", on=RESPONSES)
def no_response_completed(events: list[Json], call: Call) -> None:
    """A stream closes after its last item, without response.completed."""
    drop_type(events, "response.completed")


@defect.chunks("responses.stream-end", on=RESPONSES)
def response_ends_mid_answer(events: list[Json], call: Call) -> None:
    """A stream closes in good order after its sixth piece of text."""
    pieces = [at for at, event in enumerate(events) if event.get("type") == "response.output_text.delta"]
    del events[pieces[6] if len(pieces) > 6 else len(events) :]


@defect.chunks("responses.deltas-add-up", on=RESPONSES)
def no_output_item_done(events: list[Json], call: Call) -> None:
    """There is no response.output_item.done."""
    drop_type(events, "response.output_item.done")


@defect.chunks("responses.event-order", on=RESPONSES)
def message_never_announced(events: list[Json], call: Call) -> None:
    """A message has no response.output_item.added."""
    added = "response.output_item.added"
    events[:] = [event for event in events if event.get("type") != added or event["item"]["type"] != "message"]
