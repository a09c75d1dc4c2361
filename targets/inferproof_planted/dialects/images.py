"""Limits on pictures that an endpoint states by refusing."""

from inferproof_planted import Call, Reply, dialect, having
from inferproof_planted.picture_parts import pictures


@dialect.request(on=having("messages"))
def text_only_model(call: Call) -> Reply | None:
    """Any picture gets 400."""
    return Reply.refusal(400, "This is not a multimodal model.") if pictures(call) else None


@dialect.request(on=having("messages"))
def one_picture_from_the_user(call: Call) -> Reply | None:
    """A second picture, or one in a tool's result, gets 400."""
    allowed = len(pictures(call)) <= 1 and not pictures(call, "tool")
    return None if allowed else Reply.refusal(400, "At most 1 image may be provided, in a user message.")
