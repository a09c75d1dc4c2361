"""Endpoints that predate a parameter, and say so."""

from inferproof_planted import CHAT, Call, Reply, dialect


@dialect.request("older-cap-only", on=CHAT)
def refuses_max_completion_tokens(call: Call) -> Reply | None:
    """Chat takes only `max_tokens`."""
    if "max_completion_tokens" not in call.body:
        return None
    message = "Unsupported parameter: 'max_completion_tokens'. Use 'max_tokens'."
    return Reply.refusal(400, message, code="unsupported_parameter", param="max_completion_tokens")
