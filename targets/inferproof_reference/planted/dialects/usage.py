"""Correct ways to count."""

from inferproof_reference.planted import CHAT, Call, Json, dialect, set_text, text_of


@dialect.usage(on=CHAT)
def hidden_system_prompt(usage: Json, call: Call) -> None:
    """Every chat is billed for a cached system prompt of the vendor's own."""
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    usage["prompt_tokens_details"] = {"cached_tokens": cached + 64}
    usage["prompt_tokens"] += 64
    usage["total_tokens"] += 64


@dialect.usage()
def usage_without_details(usage: Json, call: Call) -> None:
    """Usage has null details."""
    usage["prompt_tokens_details"] = usage["completion_tokens_details"] = None


@dialect.chunks("vendor-usage-field")
def usage_in_vendor_field(chunks: list[Json], call: Call) -> None:
    """A stream's usage comes with the finish, under a field of the vendor's own."""
    if len(chunks) > 1 and chunks[-1].get("usage"):
        usage = chunks.pop()["usage"]
        chunks[-1]["x_vendor"] = {"usage": usage}


@dialect.choice(on=CHAT)
def continued_answer_repeated(choice: Json, call: Call) -> None:
    """Where the last message is the assistant's, an unstreamed reply begins with it."""
    last = call.body["messages"][-1]
    if last["role"] == "assistant" and isinstance(last.get("content"), str) and not call.streamed:
        set_text(choice, last["content"] + text_of(choice))
