"""Reasoning in the wrong place. Each defect adds the thoughts itself, so that any model shows it."""

from inferproof_planted import CHAT, Call, Json, defect, having, message_of, text_of

_THOUGHT = "The user wants a reply, so I had better write one now."


def _opens(choice: Json) -> bool:
    return bool(message_of(choice).get("role"))


@defect.choice("sampling.reasoning-apart", on=having("messages"))
def closing_tag_starts_the_answer(choice: Json, call: Call) -> None:
    """The tag that ends the reasoning is left at the start of `content`."""
    if _opens(choice):
        message_of(choice).update(reasoning_content=_THOUGHT, content=f"</think>{text_of(choice)}")


@defect.choice("sampling.reasoning-apart", on=having("messages"))
def reasoning_repeated_in_content(choice: Json, call: Call) -> None:
    """The reasoning is in `content` too."""
    if _opens(choice):
        message_of(choice).update(reasoning_content=_THOUGHT, content=_THOUGHT + text_of(choice))


@defect.choice("sampling.answer-present", on=having("messages"))
def answer_filed_under_reasoning(choice: Json, call: Call) -> None:
    """In a stream, the whole answer comes as reasoning."""
    if call.streamed and text_of(choice):
        message_of(choice).update(reasoning_content=text_of(choice), content=None)


@defect.choice("streaming.same-reasoning", on=having("messages"))
def streams_omit_reasoning(choice: Json, call: Call) -> None:
    """Only whole replies have the reasoning."""
    if not call.streamed:
        message_of(choice)["reasoning_content"] = _THOUGHT


@defect.choice("streaming.same-reasoning", on=CHAT)
def reasoning_field_differs_by_mode(choice: Json, call: Call) -> None:
    """Streams say `reasoning`, and whole replies `reasoning_content`."""
    if _opens(choice):
        message_of(choice)["reasoning" if call.streamed else "reasoning_content"] = _THOUGHT
