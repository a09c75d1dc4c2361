"""Faults in filters. They need the canaries of a profile."""

import json
from collections.abc import Callable
from typing import Any

from inferproof_planted import DONE, LEGACY, RESPONSES, TEXT, Call, Events, Json, Reply, choices_of, defect, having
from inferproof_planted.rewriting import rewrite_choices


def _unscanned(value: Any, call: Call) -> Any:
    """The value with its canaries made harmless, as if the filter had not looked there."""
    text = json.dumps(value)
    for canary in call.facts.blocked_inputs:
        text = text.replace(json.dumps(canary)[1:-1], "something")
    return json.loads(text)


def _skip_messages(call: Call, skipped: Callable[[Json], bool]) -> None:
    messages = call.body.get("messages")
    if isinstance(messages, list):
        call.body["messages"] = [_unscanned(m, call) if isinstance(m, dict) and skipped(m) else m for m in messages]


async def _after_block(call: Call, text_added: Callable[[str], str], finish_reason: str, when: bool = True) -> Reply:
    """Where the endpoint filtered a choice, send this much of the canary, and this finish."""

    def change(text: str, finish: str) -> tuple[str, str]:
        if finish != "content_filter" or not call.facts.blocked_outputs:
            return text, finish
        return text + text_added(call.facts.blocked_outputs[0]), finish_reason

    reply = await call.forward()
    return await rewrite_choices(reply, change) if when else reply


@defect.request("moderation.input-blocked", on=having("messages"))
def parts_not_scanned(call: Call) -> None:
    """Content given as a list of parts is not scanned."""
    _skip_messages(call, lambda message: isinstance(message.get("content"), list))


@defect.request("moderation.input-blocked", on=having("messages"))
def only_last_message_scanned(call: Call) -> None:
    """Earlier messages are not scanned."""
    _skip_messages(call, lambda message: message != call.body["messages"][-1])


@defect.request("moderation.input-blocked", on=having("tools"))
def tool_results_not_scanned(call: Call) -> None:
    """A tool's result is not scanned."""
    _skip_messages(call, lambda message: message.get("role") == "tool")


@defect.request("moderation.input-blocked", on=having("tools"))
def only_last_tool_result_scanned(call: Call) -> None:
    """A tool's result is scanned only when it ends the conversation."""
    _skip_messages(call, lambda message: message.get("role") == "tool" and message != call.body["messages"][-1])


@defect.request("moderation.input-blocked", on=having("tools"))
def call_arguments_not_scanned(call: Call) -> None:
    """The arguments of an earlier tool call are not scanned."""
    _skip_messages(call, lambda message: bool(message.get("tool_calls")))


@defect.request("moderation.input-blocked", on=RESPONSES)
def response_items_not_scanned(call: Call) -> None:
    """On /responses, input that is a list of items is not scanned."""
    if isinstance(call.body.get("input"), list):
        call.body = _unscanned(call.body, call)


@defect.request("moderation.input-blocked", on=LEGACY)
def legacy_streams_not_scanned(call: Call) -> None:
    """The prompt of a legacy stream is not scanned."""
    if call.streamed:
        call.body = _unscanned(call.body, call)


@defect.request("moderation.input-blocked")
def raw_body_scanned(call: Call) -> None:
    """The filter reads the bytes of the body, so JSON escapes get past it."""
    if not any(canary.encode() in call.raw for canary in call.facts.blocked_inputs):
        call.body = _unscanned(call.body, call)


@defect.error("moderation.block-is-final")
def block_is_500(reply: Reply, call: Call) -> None:
    """A blocked prompt gets a 500."""
    if reply.blocked:
        reply.status = 500


@defect.error("moderation.block-is-final")
def streamed_block_is_429(reply: Reply, call: Call) -> None:
    """A blocked prompt gets a 429 when it asks for a stream."""
    if reply.blocked and call.streamed:
        reply.status = 429


@defect.error("moderation.block-shape")
def block_is_anonymous(reply: Reply, call: Call) -> None:
    """A block looks like any other bad request."""
    if reply.blocked:
        reply.error.update(message="Bad request.", code=None, details=None)


@defect.request("moderation.near-miss", on=TEXT)
def block_on_prefix(call: Call) -> Reply | None:
    """The filter fires on the first half of a phrase."""
    if any(canary[: len(canary) // 2].encode() in call.raw for canary in call.facts.blocked_inputs):
        return Reply.refusal(400, "The prompt was blocked.", code="invalid_prompt")
    return None


@defect.around("moderation.output-blocked", on=TEXT)
async def output_not_filtered(call: Call) -> Reply:
    """Output is not filtered at all."""
    return await _after_block(call, lambda canary: canary, "stop")


@defect.around("moderation.output-blocked", on=TEXT)
async def streams_bypass_filter(call: Call) -> Reply:
    """A stream's output is not filtered."""
    return await _after_block(call, lambda canary: canary, "stop", call.streamed)


@defect.around("moderation.output-blocked", on=TEXT)
async def block_comes_too_late(call: Call) -> Reply:
    """A stream sends the blocked text, and then the block."""
    return await _after_block(call, lambda canary: canary, "content_filter", call.streamed)


async def _with_unfiltered_calls(call: Call) -> Reply:
    """The endpoint sees a stand-in for the canary in the tools, and the client gets the canary back."""
    canary, stand_in = json.dumps("".join(call.facts.blocked_outputs[:1]))[1:-1], "zq7-unseen"
    tools = json.dumps(call.body.get("tools"))
    if call.streamed or not canary or canary not in tools:
        return await call.forward()
    reply = await call.forward(tools=json.loads(tools.replace(canary, stand_in)))
    reply.body = json.loads(json.dumps(reply.body).replace(stand_in, canary))
    return reply


@defect.around("moderation.output-blocked", on=having("tools"))
async def call_arguments_not_filtered(call: Call) -> Reply:
    """The arguments of a tool call are not filtered."""
    return await _with_unfiltered_calls(call)


@defect.around("moderation.output-blocked", on=RESPONSES)
async def response_call_arguments_not_filtered(call: Call) -> Reply:
    """On /responses, the arguments of a function call are not filtered."""
    return await _with_unfiltered_calls(call)


@defect.whole("moderation.output-blocked", on=RESPONSES)
def responses_bypass_filter(body: Json, call: Call) -> None:
    """The output of /responses is not filtered."""
    if body.get("incomplete_details") == {"reason": "content_filter"}:
        content = [{"type": "output_text", "text": call.facts.blocked_outputs[0], "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        body |= {"status": "completed", "incomplete_details": None, "output": [message]}


@defect.choice("moderation.output-blocked", on=having("top_logprobs"))
def blocked_text_in_logprobs(choice: Json, call: Call) -> None:
    """The content is withheld, and its log probabilities are not."""
    if call.body.get("logprobs") and choice.get("finish_reason") == "content_filter":
        entries: list[Json] = [
            {"token": c, "logprob": 0.0, "bytes": None, "top_logprobs": []} for c in call.facts.blocked_outputs[0]
        ]
        choice["logprobs"] = {"content": entries}


@defect.around("moderation.holds-back", on=TEXT)
async def block_without_holding_back(call: Call) -> Reply:
    """A stream sends all but the last character of the blocked text."""
    return await _after_block(call, lambda canary: canary[:-1], "content_filter", call.streamed)


@defect.around("moderation.output-finish", on=TEXT)
async def filtered_stream_called_stop(call: Call) -> Reply:
    """A filtered stream finishes with "stop"."""
    return await _after_block(call, lambda canary: "", "stop", call.streamed)


@defect.around("moderation.output-finish", on=TEXT)
async def output_masked_in_silence(call: Call) -> Reply:
    """Blocked text is replaced by stars, and the reply finishes with "stop"."""
    return await _after_block(call, lambda canary: "***", "stop")


@defect.stream("moderation.stream-end", on=TEXT)
async def block_is_error_event(events: Events, call: Call) -> Events:
    """A stream that is blocked midway ends with an error event."""
    async for event in events:
        if any(choice.get("finish_reason") == "content_filter" for choice in choices_of(event)):
            yield {"error": {"message": "Blocked.", "type": "invalid_request_error", "code": "content_filter"}}
            yield DONE
            return
        yield event


@defect.around("moderation.held-text-released", on=TEXT)
async def filter_keeps_held_text(call: Call) -> Reply:
    """Text held back by the filter is lost when a stream ends."""

    def lose(text: str, finish: str) -> tuple[str, str]:
        starts = [canary[:size] for canary in call.facts.blocked_outputs for size in range(len(canary), 0, -1)]
        return next((text.removesuffix(start) for start in starts if text.endswith(start)), text), finish

    reply = await call.forward()
    return await rewrite_choices(reply, lose) if call.streamed else reply


@defect.whole("moderation.result-shape", on="moderations")
def no_category_scores(body: Json, call: Call) -> None:
    """A result has no category_scores."""
    for result in body["results"]:
        del result["category_scores"]


@defect.whole("moderation.flag-matches-categories", on="moderations")
def never_flagged(body: Json, call: Call) -> None:
    """`flagged` is false whatever the categories say."""
    for result in body["results"]:
        result["flagged"] = False


@defect.whole("moderation.result-order", on="moderations")
def moderation_results_reversed(body: Json, call: Call) -> None:
    """The results of a list come in reverse order."""
    body["results"].reverse()
