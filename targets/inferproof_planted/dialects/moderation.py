"""Correct ways to block."""

from inferproof_planted import TEXT, Call, Reply, dialect
from inferproof_planted.rewriting import rewrite_choices


@dialect.error("block-is-403")
def block_is_403(reply: Reply, call: Call) -> None:
    """A blocked prompt gets a 403."""
    if reply.blocked:
        reply.status = 403


@dialect.around("late-block", on=TEXT)
async def asynchronous_filter(call: Call) -> Reply:
    """A stream runs ahead of the filter, as the profile declares."""

    def late(text: str, finish: str) -> tuple[str, str]:
        return text + ("".join(call.facts.blocked_outputs[:1]) if finish == "content_filter" else ""), finish

    reply = await call.forward()
    return await rewrite_choices(reply, late) if call.streamed and b"CANARY" in call.raw else reply


@dialect.request(on="moderations")
def no_moderations_route(call: Call) -> Reply:
    """There is no /moderations."""
    return Reply.refusal(404, "There is no such route.")
