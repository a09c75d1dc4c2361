"""What the context-window plants share: seeing an overflow, and shortening a prompt until it is served."""

from collections.abc import Callable

from inferproof_planted.call import Call
from inferproof_planted.events import Json
from inferproof_planted.reply import Reply

_MOST_CUTS = 400


def overflowed(reply: Reply) -> bool:
    return reply.code == "context_length_exceeded"


def window_of(call: Call) -> int:
    return call.facts.context_window or 0


def text_length(value: object) -> int:
    """The characters in a prompt or in messages, whatever their form."""
    if isinstance(value, dict):
        return text_length(value.get("content") or value.get("text"))
    if isinstance(value, list):
        return sum(map(text_length, value))
    return len(value) if isinstance(value, str) else 0


def prompt_length(call: Call) -> int:
    return text_length([call.body.get(name) for name in ("messages", "prompt", "input", "system", "instructions")])


def overflow_error(window: int, asked: int) -> Reply:
    message = f"This model's maximum context length is {window} tokens. However, you requested {asked} tokens."
    return Reply.refusal(400, message, code="context_length_exceeded", param="messages")


async def prompt_tokens(call: Call) -> int | None:
    """The endpoint's own count; None where it refuses the prompt."""
    unset = dict.fromkeys(("stream", "stream_options", "n", "max_completion_tokens"))
    reply = await call.forward(**unset, max_tokens=1)
    return (reply.body.get("usage") or {}).get("prompt_tokens")


async def long_prompt_tokens(call: Call) -> int | None:
    """The same, but None at once for a prompt too short to come near the window."""
    return await prompt_tokens(call) if prompt_length(call) > window_of(call) // 4 else None


async def with_cap(call: Call, cap: int) -> Reply:
    return await call.forward(max_completion_tokens=None, max_tokens=cap)


async def shortened(call: Call, cut: Callable[[Json], bool]) -> Reply:
    """Cut the call's body for as long as it overflows and `cut` finds something to take away."""
    reply = await call.forward()
    for _ in range(_MOST_CUTS):
        if not overflowed(reply) or not cut(call.body):
            break
        reply = await call.forward()
    return reply


def cut_longest_text(body: Json, keep: float = 0.8) -> bool:
    places = [(body, "prompt"), *((one, "content") for one in body.get("messages") or [])]
    texts = [(place, key) for place, key in places if isinstance(place.get(key), str) and len(place[key]) > 200]
    if not texts:
        return False
    place, key = max(texts, key=lambda found: len(found[0][found[1]]))
    place[key] = place[key][-int(len(place[key]) * keep) :]
    return True


async def room_left(call: Call) -> int | None:
    """The output tokens that fit behind the prompt, where the prompt fits and the cap asks for more than those."""
    if (call.cap or 0) + prompt_length(call) < window_of(call) or not window_of(call):
        return None
    tokens = await prompt_tokens(call)
    return window_of(call) - tokens if tokens and tokens + (call.cap or 0) > window_of(call) else None


async def clamped(call: Call) -> Reply:
    """Lower a cap that overshoots the window to what is left of it."""
    room = await room_left(call)
    return await (with_cap(call, room) if room else call.forward())
