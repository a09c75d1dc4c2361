"""Defects in how /responses reads a request."""

from inferproof_planted import RESPONSES, Call, Reply, defect
from inferproof_planted.bodies import objects_in
from inferproof_planted.response_store import with_store


@defect.request("usage.within-cap", on=RESPONSES)
def max_output_tokens_ignored(call: Call) -> None:
    """max_output_tokens is replaced by the server's own."""
    call.body["max_output_tokens"] = 100


@defect.request("responses.input-forms", on=RESPONSES)
def own_output_refused(call: Call) -> Reply | None:
    """An output item that is sent back as input is refused."""
    echoed = any("status" in item for item in objects_in(call.body, "input"))
    return Reply.refusal(400, "Unknown field: status.", param="input") if echoed else None


@defect.request("responses.input-read", on=RESPONSES)
def instructions_dropped(call: Call) -> None:
    """instructions are accepted and dropped."""
    call.body.pop("instructions", None)


@defect.request("tools.result-read", on=RESPONSES)
def call_output_dropped(call: Call) -> None:
    """A function's output does not reach the model."""
    for item in objects_in(call.body, "input"):
        if item.get("type") == "function_call_output":
            item["output"] = ""


@defect.request("context-window.no-truncation", on=RESPONSES)
def responses_always_truncate(call: Call) -> None:
    """Old items are dropped without being asked."""
    call.body["truncation"] = "auto"


@defect.request("responses.overflow", on=RESPONSES)
def truncation_ignored(call: Call) -> None:
    """truncation: auto is accepted and ignored."""
    call.body.pop("truncation", None)


@defect.request("tools.choice", on=RESPONSES)
def response_tool_choice_ignored(call: Call) -> None:
    """tool_choice is accepted and ignored."""
    call.body.pop("tool_choice", None)


@defect.request("structured-output.schema", on=RESPONSES)
def text_format_ignored_in_streams(call: Call) -> None:
    """A stream ignores text.format."""
    if call.streamed:
        call.body.pop("text", None)


@defect.request("responses.input-read", on=RESPONSES)
def developer_message_dropped(call: Call) -> None:
    """A developer message does not reach the model."""
    if items := objects_in(call.body, "input"):
        call.body["input"] = [item for item in items if item.get("role") != "developer"]


@defect.request("tools.round-trip", on=RESPONSES)
def call_output_parts_refused(call: Call) -> Reply | None:
    """A function's output must be a string."""
    parts = any(isinstance(item.get("output"), list) for item in objects_in(call.body, "input"))
    return Reply.refusal(400, "output must be a string.", param="input") if parts else None


@defect.request("responses.agent-habits", on=RESPONSES)
def reasoning_item_refused(call: Call) -> Reply | None:
    """A reasoning item in the input is refused."""
    thought = any(item.get("type") == "reasoning" for item in objects_in(call.body, "input"))
    return Reply.refusal(400, "An item has no role.", param="input") if thought else None


@defect.request("responses.agent-habits", on=RESPONSES)
def instructions_with_developer_message_refused(call: Call) -> Reply | None:
    """Instructions and a developer message become two system messages, which the template refuses."""
    roles = [item.get("role") for item in objects_in(call.body, "input")]
    both = call.body.get("instructions") and "developer" in roles
    return Reply.refusal(400, "The system message must be at the beginning.") if both else None


@defect.request("tools.single-call", on=RESPONSES)
def response_parallel_switch_ignored(call: Call) -> None:
    """parallel_tool_calls is accepted and ignored."""
    call.body.pop("parallel_tool_calls", None)


@defect.request("responses.echo", on=RESPONSES)
def response_metadata_dropped(call: Call) -> None:
    """metadata is accepted and dropped."""
    call.body.pop("metadata", None)


@defect.request("sampling.zero-temperature", on=RESPONSES)
def response_zero_temperature_dropped(call: Call) -> None:
    """A temperature of 0 is taken for none."""
    if not call.body.get("temperature"):
        call.body.pop("temperature", None)


@defect.request("sampling.top-p", on=RESPONSES)
def response_top_p_dropped(call: Call) -> None:
    """top_p is accepted and dropped."""
    call.body.pop("top_p", None)


@defect.request("sampling.logprobs", on=RESPONSES)
def include_dropped(call: Call) -> None:
    """include is accepted and dropped."""
    call.body.pop("include", None)


@defect.request("responses.invalid-refused", on=RESPONSES)
def unknown_item_skipped(call: Call) -> None:
    """An item without a role or a call_id is skipped."""
    if items := objects_in(call.body, "input"):
        call.body["input"] = [item for item in items if item.keys() & {"role", "call_id"}]


@defect.request("tools.definitions-counted", on=RESPONSES)
def response_tool_descriptions_dropped(call: Call) -> None:
    """A function's description is lost on the way to the model."""
    for tool in objects_in(call.body, "tools"):
        tool.pop("description", None)


@defect.around("responses.stored", on=RESPONSES)
async def store_false_ignored(call: Call) -> Reply:
    """A response is stored even with store: false."""
    call.body.pop("store", None)
    return await with_store(call)


@defect.around("responses.chain", on=RESPONSES)
async def streamed_responses_not_stored(call: Call) -> Reply:
    """A streamed response cannot be continued, unlike any other."""
    if call.streamed:
        call.body["store"] = False
    return await with_store(call)


@defect.around("responses.chain", on=RESPONSES)
async def stored_history_lacks_the_answer(call: Call) -> Reply:
    """A continued conversation has the earlier input, but not the model's text."""
    for turns, _ in call.state.values():
        turns[:] = [turn for turn in turns if turn.get("role") != "assistant"]
    return await with_store(call)


@defect.around("responses.chain", on=RESPONSES)
async def stored_history_lacks_the_call(call: Call) -> Reply:
    """A continued conversation has lost the arguments of the model's call."""
    for turns, _ in call.state.values():
        turns[:] = [turn | {"arguments": "{}"} if "arguments" in turn else turn for turn in turns]
    return await with_store(call)


@defect.around("responses.chain", on=RESPONSES)
async def old_instructions_carried_over(call: Call) -> Reply:
    """The instructions of the previous response still apply."""
    if previous := call.state.get(call.body.get("previous_response_id")):
        call.body["instructions"] = f"{previous[1].get('instructions') or ''} {call.body.get('instructions', '')}"
    return await with_store(call)
