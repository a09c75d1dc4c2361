"""Ways to treat keys that are a choice, not a fault."""

from inferproof_planted import Call, Reply, dialect


@dialect.request("key-ignored")
def key_ignored(call: Call) -> None:
    """Any key, or none, is accepted."""
    if not call.limited:
        call.use_main_key()


@dialect.request("key-ignored", on="models")
def public_model_list(call: Call) -> None:
    """/models needs no key."""
    call.use_main_key()


@dialect.error()
def wrong_key_masked(reply: Reply, call: Call) -> None:
    """The refusal of a key shows its two ends."""
    if reply.status == 401:
        reply.error["message"] = f"Incorrect API key provided: {call.key[:8]}********{call.key[-4:]}."


@dialect.request(on="models")
def key_without_model_scope(call: Call) -> Reply | None:
    """The key may generate, but not list models."""
    scoped = call.key == call.facts.api_key
    return Reply.refusal(401, "You have insufficient permissions. Missing scopes: model.read.") if scoped else None
