"""Correct ways to keep a context window."""

from inferproof_planted import RESPONSES, TEXT, Call, Reply, dialect, having
from inferproof_planted.overflow import (
    clamped,
    long_prompt_tokens,
    overflow_error,
    overflowed,
    prompt_length,
    room_left,
    window_of,
)


@dialect.around(on=having("messages"))
async def cap_clamped(call: Call) -> Reply:
    """A cap that overshoots the window is lowered to what is left of it."""
    return await clamped(call)


@dialect.around(on=having("messages"))
async def cap_refused(call: Call) -> Reply:
    """A cap that overshoots the window is refused."""
    room = await room_left(call)
    return overflow_error(window_of(call), window_of(call) - room + (call.cap or 0)) if room else await call.forward()


@dialect.around(on=TEXT)
async def end_marker_in_window(call: Call) -> Reply:
    """The window's last token is kept for an end marker."""
    tokens = await long_prompt_tokens(call)
    if tokens and tokens + (call.cap or 0) == window_of(call):
        return overflow_error(window_of(call), window_of(call) + 1)
    return await call.forward()


@dialect.error("own-error-names", on=TEXT)
def own_overflow_error(reply: Reply, call: Call) -> None:
    """An overflow has a type of the server's own, and its sizes stand in fields beside the message."""
    if overflowed(reply):
        sizes = {"n_ctx": window_of(call), "n_prompt_tokens": window_of(call) + prompt_length(call)}
        reply.error.update(sizes, type="exceed_context_size_error", code=None, message="The request is too long.")


@dialect.error("validation-status", on=TEXT)
def overflow_is_413(reply: Reply, call: Call) -> None:
    """An overflow gets 413."""
    if overflowed(reply):
        reply.status = 413


@dialect.reply(on="models")
def window_not_listed(reply: Reply, call: Call) -> None:
    """The model list says nothing of the window."""
    for card in reply.body.get("data") or []:
        for name in ("max_model_len", "context_window", "context_length"):
            card.pop(name, None)


@dialect.error(on=RESPONSES)
def overflow_inside_a_streamed_response(reply: Reply, call: Call) -> Reply | None:
    """As at OpenAI, a streamed response that overflows is an error event after a 200."""
    event = reply.error | {"type": "error", "sequence_number": 0}
    return Reply.stream([event]) if overflowed(reply) and call.streamed else None
