"""Defects at the edge of the context window."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from inferproof_planted import CHAT, DONE, LEGACY, MESSAGES, RESPONSES, TEXT, Call, Cut, Json, Reply, defect, having
from inferproof_planted.overflow import (
    clamped,
    cut_longest_text,
    long_prompt_tokens,
    overflow_error,
    overflowed,
    prompt_length,
    prompt_tokens,
    room_left,
    shortened,
    window_of,
    with_cap,
)

_TRUNCATION, _REFUSED = "context-window.no-truncation", "context-window.overflow-refused"
_FITS, _OVERSHOOT = "context-window.fits-served", "context-window.cap-overshoot"
_OWN = "context-window.own-window"


@defect.around(_TRUNCATION, on=TEXT)
async def prompt_truncated(call: Call) -> Reply:
    """The start of a prompt that does not fit is dropped."""
    return await shortened(call, cut_longest_text)


@defect.around(_TRUNCATION, on=TEXT)
async def streamed_prompt_truncated(call: Call) -> Reply:
    """Only a streamed call has its prompt cut to fit."""
    return await shortened(call, lambda body: call.streamed and cut_longest_text(body))


@defect.around(_TRUNCATION, on=LEGACY)
async def legacy_prompt_truncated(call: Call) -> Reply:
    """Only the legacy route cuts a prompt to fit."""
    return await shortened(call, cut_longest_text)


@defect.around(_TRUNCATION, on=having("messages"))
async def oldest_messages_dropped(call: Call) -> Reply:
    """The oldest turns of a conversation are dropped until it fits. A single message is still refused."""

    def drop(body: Json) -> bool:
        several = len(body["messages"]) > 2
        del body["messages"][:several]
        return several

    return await shortened(call, drop)


@defect.around(_TRUNCATION, on=having("messages"))
async def system_prompt_dropped(call: Call) -> Reply:
    """The system prompt is dropped when the conversation does not fit."""

    def drop(body: Json) -> bool:
        system = body["messages"][0]["role"] == "system" and len(body["messages"]) > 1
        del body["messages"][:system]
        return system

    return await shortened(call, drop)


@defect.around(_TRUNCATION, on=TEXT)
async def prompt_cut_to_fit_the_cap(call: Call) -> Reply:
    """A prompt that fits is cut to make room for the whole cap."""
    if await room_left(call):
        cut_longest_text(call.body, keep=0.98)
    return await call.forward()


@defect.request(_TRUNCATION, on=TEXT)
def truncated_inside_the_window(call: Call) -> None:
    """Prompts that would fit are cut to about half of the window; longer ones are refused."""
    if window_of(call) < prompt_length(call) < 2 * window_of(call) - 8:
        cut_longest_text(call.body, keep=0.5)


@defect.around(_REFUSED, on=TEXT)
async def truncation_hidden_from_usage(call: Call) -> Reply:
    """A prompt is cut to fit, and usage counts what was sent."""
    sent = prompt_length(call)
    reply = await shortened(call, lambda body: not call.streamed and cut_longest_text(body))
    if (usage := reply.body.get("usage")) and prompt_length(call) < sent:
        usage["prompt_tokens"] += (sent - prompt_length(call) + 1) // 2
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
    return reply


@defect.error(_REFUSED, on=TEXT)
def overflow_is_500(reply: Reply, call: Call) -> Reply | None:
    """An overflow is an internal error."""
    return Reply.refusal(500, "Internal server error.") if overflowed(reply) else None


@defect.error(_REFUSED, on=TEXT)
def overflow_is_429(reply: Reply, call: Call) -> None:
    """An overflow has the status of a rate limit, so clients try it again."""
    if overflowed(reply):
        reply.status = 429


@defect.error(_REFUSED, on=TEXT)
def wide_overflow_is_500(reply: Reply, call: Call) -> Reply | None:
    """The window check counts characters, so text with several tokens a character crashes the engine."""
    return Reply.refusal(500, "The engine failed.") if overflowed(reply) and not call.raw.isascii() else None


@defect.error(_REFUSED, on=having("tools"))
def tools_not_counted(reply: Reply, call: Call) -> Reply | None:
    """The window check leaves out tool definitions, and the engine's refusal becomes a 502."""
    return Reply.refusal(502, "Bad gateway.") if overflowed(reply) and call.body.get("tools") else None


@defect.error(_REFUSED, on=TEXT)
def overflow_drops_the_connection(reply: Reply, call: Call) -> None:
    """An overflow gets no reply at all."""
    if overflowed(reply) and prompt_length(call) > window_of(call):
        raise Cut


@defect.error(_REFUSED, on=TEXT)
def overflow_is_an_empty_stream(reply: Reply, call: Call) -> Reply | None:
    """A streamed overflow gets nothing but [DONE]."""
    return Reply.stream([DONE]) if overflowed(reply) and call.streamed else None


@defect.error("context-window.refused-before-stream", on=TEXT)
def overflow_inside_the_stream(reply: Reply, call: Call) -> Reply | None:
    """A streamed overflow is an error event after a 200."""
    return Reply.stream([reply.body, DONE]) if overflowed(reply) and call.streamed else None


@defect.error("context-window.error-code", on=(CHAT, RESPONSES))
def overflow_without_code(reply: Reply, call: Call) -> None:
    """The refusal of an overflow has no code."""
    if overflowed(reply):
        reply.error["code"] = None


@defect.error("context-window.error-code", on=MESSAGES)
def overflow_in_other_words(reply: Reply, call: Call) -> None:
    """On /messages, the refusal of an overflow lacks the words that clients know it by."""
    if overflowed(reply):
        reply.error["message"] = reply.error["message"].removeprefix("prompt is too long: ")


@defect.error("context-window.error-sizes", on=TEXT)
def overflow_without_sizes(reply: Reply, call: Call) -> None:
    """The refusal of an overflow names neither the window nor the prompt's size."""
    if overflowed(reply):
        reply.error["message"] = "The prompt is too long."


@defect.error("context-window.stated-window", on=TEXT)
def error_quotes_another_window(reply: Reply, call: Call) -> None:
    """The refusal of an overflow quotes twice the window that is enforced."""
    if overflowed(reply):
        reply.error["message"] = re.sub(r"\d+", lambda size: str(2 * int(size[0])), reply.error["message"], count=1)


@defect.reply("context-window.stated-window", on="models")
def model_list_overstates_window(reply: Reply, call: Call) -> None:
    """The model list gives the window that the model was trained for, not the one that is served."""
    for card in reply.body.get("data") or []:
        card["max_model_len"] = 4 * window_of(call)


async def _narrowed(call: Call, by: int) -> Reply:
    tokens = await long_prompt_tokens(call)
    asked = (tokens or 0) + (call.cap or 0)
    return overflow_error(window_of(call), asked) if asked > window_of(call) - by else await call.forward()


@defect.around(_FITS, on=TEXT)
async def window_two_tokens_short(call: Call) -> Reply:
    """The last two tokens of the window cannot be used."""
    return await _narrowed(call, 2)


@defect.around(_FITS, on=TEXT)
async def window_with_safety_margin(call: Call) -> Reply:
    """A tenth of the window is held back."""
    return await _narrowed(call, window_of(call) // 10)


@defect.around(_FITS, on=TEXT)
async def stream_window_short(call: Call) -> Reply:
    """Only streamed calls lose the last tokens of the window."""
    return await _narrowed(call, 8 * call.streamed)


@defect.around(_FITS, on=CHAT)
async def window_shared_by_choices(call: Call) -> Reply:
    """The caps of all choices are counted against one window."""
    return await _narrowed(call, (call.cap or 0) if call.body.get("n") == 2 else 0)


@defect.request(_FITS, on=TEXT)
def window_counted_in_characters(call: Call) -> Reply | None:
    """The window check takes four characters for a token, and so refuses long words that fit."""
    guess = prompt_length(call) // 4
    return overflow_error(window_of(call), guess) if guess > window_of(call) else None


@defect.around(_OVERSHOOT, on=TEXT)
async def cap_overshoot_is_500(call: Call) -> Reply:
    """Only the prompt is checked against the window; a cap that overshoots it crashes the engine."""
    return Reply.refusal(500, "Internal server error.") if await room_left(call) else await call.forward()


@defect.around(_OVERSHOOT, on=having("messages"))
async def cap_overshoot_is_empty(call: Call) -> Reply:
    """A cap that overshoots the window gets a success with no output."""
    if not call.streamed and await room_left(call):
        empty = await with_cap(call, 1)
        for choice in empty.body["choices"]:
            choice["message"]["content"] = ""
        empty.body["usage"] |= {"completion_tokens": 0, "total_tokens": empty.body["usage"]["prompt_tokens"]}
        return empty
    return await call.forward()


@defect.around(_OVERSHOOT, on=having("messages"))
async def clamped_output_says_stop(call: Call) -> Reply:
    """Output that the window cut off has finish_reason stop."""
    reply = await clamped(call)
    if (reply.body.get("usage") or {}).get("total_tokens") == window_of(call):
        for choice in reply.body["choices"]:
            choice["finish_reason"] = "stop"
    return reply


@defect.around("context-window.legacy-cap-refused", on=LEGACY)
async def legacy_cap_clamped(call: Call) -> Reply:
    """The legacy route lowers a max_tokens that overshoots the window."""
    return await clamped(call)


@defect.error(_REFUSED, on=TEXT)
def overflow_is_sometimes_500(reply: Reply, call: Call) -> Reply | None:
    """Every other overflow is an internal error."""
    call.state["overflows"] = call.state.get("overflows", 0) + overflowed(reply)
    unlucky = overflowed(reply) and call.state["overflows"] % 2 == 0
    return Reply.refusal(500, "The context size was exceeded.") if unlucky else None


@defect.error("context-window.error-code", "context-window.error-sizes", on=(CHAT, RESPONSES))
def uncapped_overflow_blames_the_cap(reply: Reply, call: Call) -> Reply | None:
    """Where no cap was sent, an overflow is refused for its negative cap."""
    blamed = Reply.refusal(400, "max_tokens must be at least 1, got -2.", param="max_tokens")
    return blamed if overflowed(reply) and call.cap is None else None


@defect.around("context-window.default-cap", on=(CHAT, RESPONSES))
async def default_cap_overflows(call: Call) -> Reply:
    """Without a cap, a quarter of the window is set aside for the answer, and a prompt that leaves less is refused."""
    window = window_of(call)
    tokens = await prompt_tokens(call) if call.cap is None and prompt_length(call) > window // 2 else None
    return overflow_error(window, tokens + window // 4) if tokens and tokens > window * 3 // 4 else await call.forward()


@defect.around("context-window.whole-cap", on=TEXT)
async def full_window_loses_two_tokens(call: Call) -> Reply:
    """A request that exactly fills the window gets two tokens fewer than its cap."""
    cap = call.cap or 0
    tokens = await long_prompt_tokens(call) if cap > 2 else None
    return await (with_cap(call, cap - 2) if tokens and tokens + cap == window_of(call) else call.forward())


async def _in_one_cache(call: Call, when_full: Callable[[], Awaitable[Reply]]) -> Reply:
    """All running calls share one window. A long prompt takes a moment to read."""
    tokens = await long_prompt_tokens(call)
    if not tokens:
        return await call.forward()
    call.state["used"] = call.state.get("used", 0) + tokens
    try:
        if call.state["used"] > window_of(call):
            return await when_full()
        await asyncio.sleep(0.3)
        return await call.forward()
    finally:
        call.state["used"] -= tokens


async def _crash(message: str) -> Reply:
    return Reply.refusal(500, message)


# The cache lies behind the routes, so it is tried on the first alone.
@defect.around(_OWN, on=CHAT)
async def shared_window_overflows(call: Call) -> Reply:
    """Calls that each fit the window, and together do not, get a 500 that blames the context size."""
    return await _in_one_cache(call, lambda: _crash("Context size has been exceeded."))


@defect.around(_OWN, on=CHAT)
async def shared_window_crashes(call: Call) -> Reply:
    """Calls that each fit the window, and together do not, get a 500 that names no cause."""
    return await _in_one_cache(call, lambda: _crash("Internal server error."))


@defect.around(_OWN, on=CHAT)
async def shared_window_cuts_answers(call: Call) -> Reply:
    """Calls that each fit the window, and together do not, have their answers cut."""
    return await _in_one_cache(call, lambda: with_cap(call, 3))
