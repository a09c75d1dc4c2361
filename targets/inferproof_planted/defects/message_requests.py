"""Defects in what /messages takes, and in how it refuses."""

from inferproof_planted import MESSAGES, Call, Reply, defect
from inferproof_planted.bodies import nested_objects


@defect.request("messages.key-headers", on=MESSAGES)
def x_api_key_unknown(call: Call) -> None:
    """The key is read from Authorization alone."""
    call.headers.popall("x-api-key", None)


@defect.request("messages.key-checked", on=MESSAGES)
def any_x_api_key_accepted(call: Call) -> None:
    """Whatever x-api-key holds lets the call in."""
    if "x-api-key" in call.headers:
        call.use_main_key()


@defect.request("messages.agent-habits", on=MESSAGES)
def cache_control_refused(call: Call) -> Reply | None:
    """A block with cache_control gets 400."""
    marked = any("cache_control" in one for one in nested_objects(call.body))
    return Reply.refusal(400, "cache_control: Extra inputs are not permitted") if marked else None


@defect.request("messages.agent-habits", on=MESSAGES)
def failed_tool_result_emptied(call: Call) -> None:
    """The content of a tool_result with is_error never reaches the model."""
    for block in nested_objects(call.body):
        if block.get("is_error"):
            block["content"] = ""


@defect.request("messages.agent-habits", on=MESSAGES)
def beta_query_not_routed(call: Call) -> Reply | None:
    """/messages?beta=true is an unknown path."""
    return Reply.refusal(404, "Not found.") if call.query else None


@defect.request("messages.count-tokens", on=MESSAGES)
def count_leaves_out_tools(call: Call) -> None:
    """count_tokens does not count the tools."""
    if call.route.endswith("/count_tokens"):
        call.body.pop("tools", None)


@defect.error("messages.error-shape", on=MESSAGES)
def messages_error_in_chats_envelope(reply: Reply, call: Call) -> None:
    """An error's body has no `"type": "error"`."""
    reply.body.pop("type", None)
