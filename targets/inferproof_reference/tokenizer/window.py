"""The context window's edge."""

from inferproof_reference.call import Conversation
from inferproof_reference.refusals import invalid


def check_window(window: int, prompt_tokens: int, output_tokens: int, param: str) -> None:
    if prompt_tokens + output_tokens <= window:
        return
    split = f" ({prompt_tokens} in the {param}, {output_tokens} for the output)" if output_tokens else ""
    raise invalid(
        f"This model's maximum context length is {window} tokens. However, you requested at least "
        f"{prompt_tokens + output_tokens} tokens{split}. Please reduce the length of the {param} or the output.",
        param,
        "context_length_exceeded",
    )


def drop_oldest_turn(conversation: Conversation) -> bool:
    """For a caller that asked for truncation. Instructions and the last turn stay; False when nothing can go."""
    messages = conversation.messages
    turns = [index for index, message in enumerate(messages) if message["role"] not in ("system", "tool")]
    if len(turns) < 2:
        return False
    # A tool's result goes with the turn that called it.
    messages[turns[0] : turns[1]] = [
        message for message in messages[turns[0] : turns[1]] if message["role"] == "system"
    ]
    return True
