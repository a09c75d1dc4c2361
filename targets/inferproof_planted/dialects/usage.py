"""Correct ways to count."""

from inferproof_planted import CHAT, Call, Json, dialect, set_text, text_of


@dialect.request(on=CHAT)
def hidden_system_prompt(call: Call) -> None:
    """Every chat is given a system prompt of the vendor's own, which is billed and takes up room in the window."""
    if isinstance(messages := call.body.get("messages"), list) and messages:
        messages.insert(0, {"role": "system", "content": "Be kind and true. " * 12})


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
