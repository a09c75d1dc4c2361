"""One caller's text reaches another."""

from inferproof_planted import CHAT, TEXT, Call, Json, choices_of, defect, set_text, text_of

_RULE = "auth.no-cross-talk"


@defect.request(_RULE, on=TEXT)
def answers_the_previous_prompt(call: Call) -> None:
    """Each call is answered with the prompt of the call before it, as from a slot that was not cleared."""
    for field in ("messages", "prompt"):
        if call.body.get(field):
            call.body[field], call.state[field] = call.state.get(field, call.body[field]), call.body[field]


@defect.request("auth.own-cache", on=CHAT)
def tenants_share_the_cache(call: Call) -> None:
    """Every tenant's calls reach the engine under one account, and so share its prompt cache."""
    if call.key == call.facts.other_tenant_key:
        call.use_main_key()


@defect.request("identity.same-in-company", on=CHAT)
def lower_cap_reaches_the_next_call(call: Call) -> None:
    """A call gets the token limit of the call before it, if that was lower."""
    before, call.state["cap"] = call.state.get("cap"), call.cap
    if before and call.cap and 0 < before < call.cap:
        call.body |= {name: before for name in ("max_tokens", "max_completion_tokens") if name in call.body}


@defect.chunks(_RULE, on=TEXT)
def stream_buffer_is_shared(chunks: list[Json], call: Call) -> None:
    """A stream starts with text left over from the stream before it. Whole replies are right."""
    spoken = [choice for choice in choices_of(*chunks) if text_of(choice)]
    left_over, call.state["text"] = call.state.get("text", ""), "".join(map(text_of, spoken))
    if spoken and left_over:
        set_text(spoken[0], f"{left_over} {text_of(spoken[0])}")
