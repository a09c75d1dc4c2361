"""Invalid requests that are not refused properly, and legal ones that are not served."""

import asyncio

from inferproof_planted import CHAT, LEGACY, RESPONSES, TEXT, Call, Cut, Events, Reply, defect, having


def _crash() -> Reply:
    return Reply.refusal(500, "Internal server error.")


@defect.error("errors.not-retried")
def bad_json_is_500(reply: Reply, call: Call) -> Reply | None:
    """A body that is not a JSON object gets 500."""
    return _crash() if reply.status == 400 and not call.body else None


@defect.error("errors.not-retried", on="embeddings")
def bad_embedding_json_drops_connection(reply: Reply, call: Call) -> None:
    """Broken JSON on /embeddings drops the connection."""
    if not call.body:
        raise Cut


@defect.error("errors.not-retried", on=having("response_format"))
def unknown_schema_type_is_500(reply: Reply, call: Call) -> Reply | None:
    """An invalid JSON Schema gets 500."""
    return _crash() if "schema" in str(call.body.get("response_format")) else None


@defect.error("errors.not-retried", on=having("messages"))
def empty_messages_is_503(reply: Reply, call: Call) -> None:
    """An empty list of messages gets 503."""
    if call.body.get("messages") == []:
        reply.status = 503


@defect.error("errors.not-retried", on=LEGACY)
def invalid_legacy_stream_is_429(reply: Reply, call: Call) -> None:
    """An invalid streamed request on the legacy route gets 429."""
    if call.streamed and reply.status == 400:
        reply.status = 429


@defect.request("errors.malformed", on=TEXT)
def wrong_types_ignored(call: Call) -> None:
    """A temperature that is not a number is left out."""
    if isinstance(call.body.get("temperature"), str):
        del call.body["temperature"]


@defect.request("errors.malformed", on=having("messages"))
def empty_messages_served(call: Call) -> None:
    """An empty list of messages is answered."""
    if call.body.get("messages") == []:
        call.body["messages"] = [{"role": "user", "content": ""}]


@defect.request("errors.out-of-range", on=TEXT)
def top_p_clamped(call: Call) -> None:
    """A `top_p` above 1 is taken for 1."""
    if isinstance(call.body.get("top_p"), float):
        call.body["top_p"] = min(call.body["top_p"], 1)


@defect.request("errors.out-of-range", on=LEGACY)
def legacy_stream_skips_ranges(call: Call) -> None:
    """A legacy stream takes a negative temperature."""
    if call.streamed and isinstance(call.body.get("temperature"), int):
        call.body["temperature"] = max(call.body["temperature"], 0)


@defect.request("errors.legal-request", on=(CHAT, LEGACY))
def null_stop_is_500(call: Call) -> Reply | None:
    """`stop: null` gets 500."""
    return _crash() if call.body.get("stop", "") is None else None


@defect.request("errors.legal-request", on=TEXT)
def special_token_name_is_500(call: Call) -> Reply | None:
    """A prompt that names a special token crashes the token counter."""
    return _crash() if b"<|endoftext|>" in call.raw else None


@defect.stream("errors.legal-request", on=having("messages"))
async def stream_of_parts_breaks(events: Events, call: Call) -> Events:
    """A stream breaks after its first event if content was given as parts."""
    async for event in events:
        yield event
        if any(isinstance(message.get("content"), list) for message in call.messages):
            raise Cut


@defect.request("errors.spelling", on=LEGACY)
def legacy_nulls_refused(call: Call) -> Reply | None:
    """The legacy route refuses null for an optional field."""
    null = next((name for name, value in call.body.items() if value is None), None)
    return Reply.refusal(400, f"{null} must not be null.", param=null) if null else None


@defect.request("errors.spelling", on=TEXT)
def whole_temperature_refused(call: Call) -> Reply | None:
    """`temperature: 1` is refused where 1.0 is not."""
    whole = type(call.body.get("temperature")) is int
    return Reply.refusal(400, "temperature must be a float.", param="temperature") if whole else None


@defect.request("errors.spelling")
def charset_refused(call: Call) -> Reply | None:
    """A Content-Type with a charset is refused."""
    return Reply.refusal(415, "Send application/json.") if ";" in call.headers.get("content-type", "") else None


@defect.request("errors.spelling", on=CHAT)
def newer_cap_refused(call: Call) -> Reply | None:
    """`max_completion_tokens` is refused, though `max_tokens` works."""
    return Reply.refusal(400, "Extra inputs are not permitted.") if "max_completion_tokens" in call.body else None


@defect.request("errors.spelling", on=having("messages"))
def system_parts_refused(call: Call) -> Reply | None:
    """Only a user message may have its content in parts."""
    parted = any(one.get("role") != "user" and isinstance(one.get("content"), list) for one in call.messages)
    return Reply.refusal(400, "content must be a string.", param="messages") if parted else None


@defect.request("errors.legal-values", on=(CHAT, RESPONSES))
def developer_role_refused(call: Call) -> Reply | None:
    """The role `developer` is refused."""
    named = any(message.get("role") == "developer" for message in call.messages)
    return Reply.refusal(400, "Unknown role.", param="messages") if named else None


@defect.request("errors.legal-values", on=TEXT)
def range_excludes_its_end(call: Call) -> Reply | None:
    """`top_p: 1` is refused."""
    return Reply.refusal(400, "top_p must be below 1.", param="top_p") if call.body.get("top_p") == 1 else None


@defect.request("errors.legal-values", on=CHAT)
def idle_fields_refused(call: Call) -> Reply | None:
    """`store: false` is refused as an unknown field."""
    return Reply.refusal(400, "Extra inputs are not permitted.") if call.body.get("store") is False else None


@defect.request("errors.legal-request", on=CHAT)
def null_tool_calls_is_500(call: Call) -> Reply | None:
    """An earlier answer with `tool_calls: null` gets 500."""
    return _crash() if any(one.get("tool_calls", []) is None for one in call.messages) else None


@defect.request("errors.legal-values")
def chunked_body_read_as_empty(call: Call) -> Reply | None:
    """A body without a Content-Length is taken for an empty one."""
    return Reply.refusal(400, "The body is empty.") if "transfer-encoding" in call.headers else None


@defect.error("errors.consistent")
def refusals_blame_the_server(reply: Reply, call: Call) -> None:
    """A 400 has the type `server_error`."""
    if reply.status == 400:
        reply.error["type"] = "server_error"


@defect.error("errors.consistent", on=TEXT)
def streamed_refusal_labelled_as_events(reply: Reply, call: Call) -> None:
    """The JSON that refuses a stream is labelled text/event-stream."""
    if call.streamed:
        reply.headers["content-type"] = "text/event-stream"


@defect.error("errors.consistent")
def stack_trace_in_errors(reply: Reply, call: Call) -> None:
    """An error's message ends with a stack trace."""
    reply.error["message"] += '\n  File "/app/server.py", line 80, in handle'


@defect.around("errors.no-hang", on=having("messages"))
async def empty_conversation_hangs(call: Call) -> Reply:
    """A request with no message in its list waits for a first token that never comes."""
    if call.body.get("messages") == []:
        await asyncio.sleep(120)
    return await call.forward()


@defect.request("errors.legal-values", on=CHAT)
def logprobs_need_alternatives(call: Call) -> Reply | None:
    """`logprobs` is refused unless `top_logprobs` comes with it."""
    alone = call.body.get("logprobs") is True and call.body.get("top_logprobs") is None
    return Reply.refusal(400, "top_logprobs must be set.") if alone else None


@defect.request("errors.streamed-too", on=having("response_format"))
def streams_refuse_a_format(call: Call) -> Reply | None:
    """`response_format` is refused in a stream, and only there."""
    refused = call.streamed and call.body.get("response_format") not in (None, {"type": "text"})
    return Reply.refusal(400, "Invalid request.", param="response_format") if refused else None


@defect.request("errors.streamed-too", on=LEGACY)
def streams_refuse_several_prompts(call: Call) -> Reply | None:
    """A list of prompts is refused in a stream, and only there."""
    refused = call.streamed and isinstance(call.body.get("prompt"), list)
    return Reply.refusal(400, "The prompt must be a string.", param="prompt") if refused else None


@defect.request("errors.not-retried", on=(CHAT, RESPONSES))
def unknown_effort_crashes(call: Call) -> Reply | None:
    """An unknown `reasoning_effort` gets 500."""
    known = call.body.get("reasoning_effort") in (None, "none", "minimal", "low", "medium", "high")
    return None if known else Reply.refusal(500, "Internal error.")


@defect.request("errors.legal-values", on=CHAT)
def only_users_have_names(call: Call) -> Reply | None:
    """A `name` is refused on an assistant's message."""
    named = any(one.get("role") == "assistant" and "name" in one for one in call.messages)
    return Reply.refusal(400, "Only a user can have a name.", param="messages") if named else None


@defect.request("errors.legal-request", on=LEGACY)
def ruled_out_tokens_crash(call: Call) -> Reply | None:
    """Log probabilities of tokens that `top_k` rules out cannot be written as JSON."""
    infinite = call.body.get("logprobs") and call.body.get("top_k") == 1
    return Reply.refusal(500, "A number is out of range.") if infinite else None


@defect.request("errors.streamed-too", on=RESPONSES)
def streamed_responses_refuse_tools(call: Call) -> Reply | None:
    """Tools are refused in a streamed response, and only there."""
    return Reply.refusal(400, "Invalid request.", param="tools") if call.streamed and call.body.get("tools") else None
