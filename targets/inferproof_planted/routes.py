"""The four routes that write text, and what each can ask for."""

CHAT, LEGACY, RESPONSES, MESSAGES = "chat/completions", "completions", "responses", "messages"
TEXT = (CHAT, LEGACY, RESPONSES, MESSAGES)
PATHS = {"chat": CHAT, "completions": LEGACY, "responses": RESPONSES, "messages": MESSAGES}

_TURNS = {"messages", "tools", "response_format", "reasoning_effort"}
_KNOBS = {"stop", "top_k", "n", "seed", "logit_bias", "presence_penalty"}
# In chat's words. Every route has a cap, `stream`, `temperature` and `top_p`.
_FIELDS = {
    CHAT: _TURNS | _KNOBS | {"top_logprobs"},
    LEGACY: _KNOBS,
    RESPONSES: _TURNS | {"top_logprobs"},
    MESSAGES: _TURNS | {"stop", "top_k"},
}


def having(*fields: str) -> tuple[str, ...]:
    """The routes that can ask for what these chat fields ask for."""
    if unknown := set(fields) - _FIELDS[CHAT]:
        raise TypeError(f"having() knows {sorted(_FIELDS[CHAT])}, not {sorted(unknown)}.")
    return tuple(route for route, known in _FIELDS.items() if known.issuperset(fields))


def is_under(path: str, route: str) -> bool:
    return f"{path}/".startswith(f"{route}/")


def name_of(path: str) -> str:
    """As `--route` spells it."""
    return "chat" if path == CHAT else path
