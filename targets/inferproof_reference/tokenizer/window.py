"""The context window's edge."""

from inferproof_reference.call import Conversation, Job, Prompt
from inferproof_reference.refusals import invalid
from inferproof_reference.tokenizer.counter import Counter

# An estimate refuses only what is far too long. Nearer the edge, the engine decides.
ESTIMATE_MARGIN = 2


async def fit_prompt(counter: Counter, window: int | None, job: Job, prompt: Prompt) -> tuple[int, int | None]:
    """The prompt's tokens, and the cap on output that fits beside them."""
    tokens = await counter.measure(prompt, window)
    if window is None:
        return tokens, job.cap
    if job.truncate and isinstance(prompt, Conversation):
        safe = window if counter.has_tokenizer else window // ESTIMATE_MARGIN  # an estimate can be too low
        tokens = await _truncate(counter, prompt, safe, room=min(job.cap or 1, safe // 2))
    output = job.cap if job.cap is not None and job.cap_must_fit else 1
    guessed = counter.guessed_tokens(prompt)
    check_window(counter, window, tokens - guessed, output, job.prompt_param)
    room = window - (tokens - guessed) if counter.has_tokenizer else window
    if job.cap is None or (guessed and job.cap >= room):  # the engine fills whatever room the pictures leave
        return tokens, None
    return tokens, min(job.cap, room)


def check_window(counter: Counter, window: int | None, prompt_tokens: int, output_tokens: int, param: str) -> None:
    certain = prompt_tokens if counter.has_tokenizer else prompt_tokens // ESTIMATE_MARGIN
    if window is None or certain + output_tokens <= window:
        return
    split = f" ({prompt_tokens} in the {param}, {output_tokens} for the output)" if output_tokens else ""
    raise invalid(
        f"This model's maximum context length is {window} tokens. However, you requested at least "
        f"{prompt_tokens + output_tokens} tokens{split}. Please reduce the length of the {param} or the output.",
        param,
        "context_length_exceeded",
        "tokenizer",
    )


async def _truncate(counter: Counter, conversation: Conversation, window: int, room: int) -> int:
    """Drop the fewest old turns that leave `room`. Instructions and the last turn stay; a result goes with its call."""
    messages = conversation.messages
    turns = [index for index, message in enumerate(messages) if message["role"] not in ("system", "tool")]

    async def tokens_without(dropped: int) -> int:
        start = turns[dropped] if dropped else 0
        conversation.messages = [each for each in messages[:start] if each["role"] == "system"] + messages[start:]
        return await counter.measure(conversation, window)

    low, high = 0, max(0, len(turns) - 1)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if await tokens_without(middle) + room <= window else (middle + 1, high)
    return await tokens_without(low)
